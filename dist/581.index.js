export const id=581;export const ids=[581];export const modules={80581:(function(e,n,o){o.d(n,{commandReference:()=>u});var t=o(60413);var r=o(71189);const s=`\x3c!-- Generated from the commands by \`npm run docs\`. Edit them, not this file. --\x3e

# Commands

\`\`\`
work-queue [--repo OWNER/REPO] [--branch NAME] [--json] [--request-id ID] COMMAND
\`\`\``;const a=`## Repository, server and token

| What | Where it comes from, in order |
| --- | --- |
| Repository | \`--repo\`, \`GH_REPO\`, the \`origin\` of this checkout, \`gh repo view\`. An invalid \`--repo\` or \`GH_REPO\` is an error. In a fork's checkout, it is the fork. |
| Server | \`GITHUB_SERVER_URL\` with \`GITHUB_API_URL\`, \`GH_HOST\`, github.com. A repository on another host is refused. |
| Token | \`GH_TOKEN\`, \`GITHUB_TOKEN\`, \`gh auth token\` for that host. When \`GH_HOST\` names an Enterprise Server, the variables are \`GH_ENTERPRISE_TOKEN\` and \`GITHUB_ENTERPRISE_TOKEN\`, as for \`gh\`. |

## Selecting Work

\`--work-id\` takes a \`node_key\` or any unique start of a Work ID. Archived Work needs its key or 12 digits. If
several graphs use a key, add \`--graph\`. \`--claim-id\` takes any unique start of a live Claim's ID, or all 16 digits.

## Output

With \`--json\`, standard output is one JSON document, and times are Unix milliseconds. A failure is
\`{"error": {"code", "message"}}\`, beside the fields of whatever was done before it. Only \`replay\` and
\`dispatch-next\` print payloads, and only \`replay\` prints results.

Colour is used on a terminal, unless \`NO_COLOR\` is set. Control characters and workflow commands in keys and
messages are shown as \`\\uXXXX\` escapes.`;function i(e,n){const o=e=>`| ${e.map(e=>e.replaceAll("|","\\|")).join(" | ")} |`;return[e,e.map(()=>"---"),...n].map(o).join("\n")}function c(e){const n=e.replace(/(?<![\w-])--[a-z][a-z-]*/g,"`$&`").replace(/[<*]/g,"\\$&");return n.replace(/^[a-z]/,e=>e.toUpperCase()).replace(/\.?$/,".")}function d({flags:e,description:n,argChoices:o,mandatory:t,defaultValueDescription:r}){const s=r?`${n} (default: ${r})`:n;const a=o?` One of ${o.map(e=>`\`${e}\``).join(", ")}.`:"";return[`\`${e}\``,`${c(s)}${a}${t?" Required.":""}`]}function l(e){const n=e.registeredArguments.map(e=>[`\`${e.name().toUpperCase()}\``,c(e.description)]);const o=[...n,...e.options.filter(({hidden:e})=>!e).map(d)];return o.length===0?[]:[i(["Flag","Meaning"],o)]}function m(e){const n=e.aliases().map(e=>` Also \`${e}\`.`);return[`## ${e.name()}`,c(e.description())+n.join(""),...l(e),["```sh",...(0,t.Li)(e),"```"].join("\n")]}function u(e){const n=e.createHelp().visibleCommands(e);const o=n.filter(n=>e.commands.includes(n));const t=o.map(e=>[`[\`${e.name()}\`](#${e.name()})`,c(e.summary()||e.description())]);const d=r.k.map(({status:e,meaning:n})=>[String(e),n]);const u=[s,i(["Command","Purpose"],t),"## Global flags","They may come before or after the command.",...l(e),a,"## Exit status",i(["Status","Meaning"],[["0","Success."],["1","Any other refusal, such as a damaged ledger or a stale lock file."],...d]),...o.flatMap(m)];return`${u.join("\n\n")}
`}})};