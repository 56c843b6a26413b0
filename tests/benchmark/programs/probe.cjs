// Preloaded into every measured process. At its exit it adds one line to the file that BENCH_LOG names.
const children = [];
require('node:diagnostics_channel').subscribe('child_process', (event) => children.push(event.process));

/** The size of every script that was compiled, apart from Node's own. */
function loadedBytes() {
  let bytes = 0;
  const session = new (require('node:inspector').Session)();
  session.connect();
  session.on(
    'Debugger.scriptParsed',
    ({ params }) => (bytes += params.url.includes('/dist/') ? params.length : 0),
  );
  session.post('Debugger.enable');
  session.disconnect();
  return bytes;
}

/** On Linux `maxRSS` starts at the size of the parent, which here is the whole local GitHub. */
function peakKibibytes() {
  if (process.platform !== 'linux') return process.resourceUsage().maxRSS;
  return Number(/VmHWM:\s*(\d+)/.exec(require('node:fs').readFileSync('/proc/self/status', 'utf8'))[1]);
}

process.on('exit', () => {
  const { userCPUTime, systemCPUTime } = process.resourceUsage();
  const sample = {
    argv: process.argv.slice(1),
    startedAtMs: Date.now() - process.uptime() * 1000,
    wallMs: process.uptime() * 1000,
    cpuMs: (userCPUTime + systemCPUTime) / 1000,
    peakBytes: peakKibibytes() * 1024,
    gitCommands: children.filter(({ spawnfile }) => spawnfile === 'git').length,
    loadedBytes: loadedBytes(),
  };
  require('node:fs').appendFileSync(process.env.BENCH_LOG, `${JSON.stringify(sample)}\n`);
});
