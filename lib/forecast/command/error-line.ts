const LONGEST_LINE = 200;

/**
 * Returns the line of a crashed program's standard error that best says why. That is the last line in Python, but
 * Node.js, Go and R print a trace or a farewell after it.
 */
export function errorLineOf(stderr: string): string | undefined {
  const lines = stderr.split('\n').filter((line) => /^\S/.test(line));
  const line = lines.findLast((each) => /^\S*(error|exception|panic)\b/i.test(each)) ?? lines.at(-1);
  return line?.slice(0, LONGEST_LINE).replace(/[.\s]+$/, '');
}
