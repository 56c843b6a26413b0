import { Writable } from 'node:stream';

/** The alternate screen, with no wrapping: a character that is wider than expected can't push the rows apart. */
const ENTER = '\x1b[?1049h\x1b[H\x1b[?7l';
const LEAVE = '\x1b[?7h\x1b[?1049l\x1b[?25h';
export const CLEAR = '\x1b[2J\x1b[H';

export interface Screen {
  /** For Ink to draw on. */
  output: NodeJS.WriteStream;
  release(): void;
}

/** Takes over the terminal until `release`, or until the process ends in any other way. Node itself ends raw mode. */
export function takeScreen(terminal: NodeJS.WriteStream, afterwards: () => void): Screen {
  let isTaken = true;
  const release = (): void => {
    if (!isTaken) return;
    isTaken = false;
    process.off('exit', release);
    terminal.write(LEAVE);
    afterwards();
  };
  process.on('exit', release);
  terminal.write(ENTER);

  const output = new Writable({
    write(chunk: Buffer, _encoding, done) {
      if (isTaken) terminal.write(chunk);
      done();
    },
  });
  // It has no `rows`: once a frame is as high as the terminal, as after a resize, Ink erases the user's scrollback.
  Object.defineProperties(output, { isTTY: { value: true }, columns: { get: () => terminal.columns } });
  return { output: output as NodeJS.WriteStream, release };
}
