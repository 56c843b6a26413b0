const { appendFileSync, readFileSync } = require('node:fs');

/** Makes each sleep end at once, with the clock moved on. `file` lists all pauses, for the server and later processes. */
module.exports = function skipPauses(file) {
  const earlierMs = readFileSync(file, 'utf8')
    .split('\n')
    .reduce((sum, pause) => sum + Number(pause), 0);
  const skipped = { ms: 0 };
  const { now } = Date;
  Date.now = () => now() + earlierMs + skipped.ms;
  require('node:timers/promises').setTimeout = async (milliseconds) => {
    skipped.ms += Math.ceil(milliseconds);
    appendFileSync(file, `${Math.ceil(milliseconds)}\n`);
  };
  require('node:module').syncBuiltinESMExports();
  return skipped;
};
