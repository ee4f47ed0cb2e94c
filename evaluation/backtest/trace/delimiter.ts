import { startsLikeData } from './cell.ts';
import { looksLikeTime } from './time.ts';

/** The comma comes last because it also appears inside numbers. */
const DELIMITERS = ['\t', ';', '|', ','];
const SAMPLED_LINES = 100;
const SAMPLED_CHARACTERS = 1000;
/** Excel's hint, which Grafana writes too. Some versions put the header on the same line. */
const HINT = /^\s*?"?sep=([^\n"\w])"?(?:\1+(?=\n))?/i;

/** The text as the parser should see it, with every line in its place. A single column has no delimiter. */
export function findDelimiter(text: string, decimalComma: boolean): { text: string; delimiter: string | undefined } {
  const [hint, hinted] = HINT.exec(text) ?? [];
  const rest = hint ? hint.replace(/[^\n]/g, '') + text.slice(hint.length) : text;
  // Judged from lines of data, since a title may hold any punctuation.
  const lines = rest
    .split('\n', SAMPLED_LINES)
    .map((line) => line.trimStart().slice(0, SAMPLED_CHARACTERS))
    .filter((line) => line.split(/[\t;|,] */).some(startsLikeData));
  const mostly = (holds: (line: string) => boolean): boolean => 2 * lines.filter(holds).length >= lines.length;
  const separates = (mark: string): boolean => mostly((line) => line.replace(/"[^"]*"/g, '').includes(mark));

  const delimiter = [...(hinted ? [hinted] : []), ...DELIMITERS].find(separates);
  if (delimiter === ',' && decimalComma && mostly((line) => /^[\d.]{1,7}(,\d+)?\s*$/.test(line))) {
    return { text: rest, delimiter: undefined };
  }
  if (delimiter === undefined && mostly(isSpaced)) return { text: spacesToTabs(rest), delimiter: '\t' };
  return { text: rest, delimiter };
}

/** A time and a number with only spaces between them, as `awk` and `uniq -c` print. */
function isSpaced(line: string): boolean {
  const cells = spacesToTabs(line).split('\t');
  const hasNumber = cells.some((cell) => /^[\d.]+$/.test(cell));
  return hasNumber && cells.length === 2 && cells.some((cell) => looksLikeTime(cell.replaceAll('"', '')));
}

function spacesToTabs(text: string): string {
  return text
    .split('\n')
    .map((line) => {
      const words = line.trim().split(/ +/);
      const countFirst = /^\d{1,8}(\.\d+)?$/.test(words[0] ?? '') && !/^[\d.]{1,8}$/.test(words.at(-1) ?? '');
      const cut = countFirst ? 1 : words.length - 1;
      return words.length < 2 ? line : `${words.slice(0, cut).join(' ')}\t${words.slice(cut).join(' ')}`;
    })
    .join('\n');
}
