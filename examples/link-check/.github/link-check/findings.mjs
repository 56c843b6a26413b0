// Findings are {files, links, broken, listed}. The three counts are always exact. `listed` maps a path to entries
// of [line, target, problem], as many as there is room for. Line 0 marks a note about the whole file.

const MAX_RESULT_BYTES = 4096;
/** GitHub takes 65,536 characters, and the rest is for the lines around the list. */
const MAX_LIST_BYTES = 62_000;
const MAX_TARGET_CHARACTERS = 200;

const bytesOf = (value) => Buffer.byteLength(JSON.stringify(value));
const counted = (number, noun) => `${number} ${noun}${number === 1 ? '' : 's'}`;

export function combine(parts) {
  const total = (name) => parts.reduce((sum, part) => sum + part[name], 0);
  const listed = Object.assign({}, ...parts.map((part) => part.listed));
  return { files: total('files'), links: total('links'), broken: total('broken'), listed };
}

/** Takes every file's first entry, then every second one and so on, so that one bad file can't hide the rest. */
function listWithin(listed, room, costOf) {
  const entries = Object.entries(listed)
    .flatMap(([path, ofFile]) => ofFile.map((entry, rank) => ({ path, entry, rank })))
    .sort((a, b) => a.rank - b.rank);
  const kept = {};
  for (const { path, entry } of entries) {
    const [line, target, problem] = entry;
    const isLong = target.length > MAX_TARGET_CHARACTERS;
    const short = [
      line,
      isLong ? `${target.slice(0, MAX_TARGET_CHARACTERS - 1).toWellFormed()}…` : target,
      problem,
    ];
    const cost = costOf(path, short, !kept[path]);
    if (cost > room) continue;
    room -= cost;
    (kept[path] ??= []).push(short);
  }
  return kept;
}

export function fitToResult({ listed, ...counts }) {
  const room = MAX_RESULT_BYTES - bytesOf({ ...counts, listed: {} });
  const costOf = (path, entry, isFirst) => bytesOf(entry) + 1 + (isFirst ? bytesOf(path) + 3 : 0);
  return { ...counts, listed: listWithin(listed, room, costOf) };
}

/** Indented, a line is code, where nothing in a name or a link is markup or a mention. */
function lineOf(path, [line, target, problem]) {
  const text = line === 0 ? `${path} (${problem})` : `${path}:${line}: ${target} (${problem})`;
  return `    ${text.replace(/\p{Cc}/gu, '?')}`;
}

export function issueOf({ files, links, broken, listed }, submittedFiles) {
  const kept = listWithin(listed, MAX_LIST_BYTES, (path, entry) => bytesOf(lineOf(path, entry)));
  const paths = Object.keys(kept).sort();
  const shown = paths.flatMap((path) => kept[path]).filter(([line]) => line > 0).length;
  const paragraphs = [
    paths.flatMap((path) => kept[path].map((entry) => lineOf(path, entry))).join('\n'),
    shown < broken && `There is room for only ${shown} of the ${broken} here. Fix these, and run it again.`,
    files < submittedFiles && `${counted(submittedFiles - files, 'file')} could not be checked.`,
    `Checked ${counted(links, 'relative link')} in ${counted(files, 'Markdown file')}: ${broken} broken.`,
  ];
  return {
    title: `Link check: ${counted(broken, 'broken link')}`,
    body: paragraphs.filter(Boolean).join('\n\n'),
  };
}
