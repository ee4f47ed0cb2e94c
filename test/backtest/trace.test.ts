import assert from 'node:assert/strict';
import { mkdtemp, rm, truncate, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import * as fc from 'fast-check';
import { MAX_TRACE_BYTES } from '../../evaluation/backtest/trace/file.ts';
import { readTrace } from '../../evaluation/backtest/trace.ts';
import { EdgetideError } from '../../lib/model/errors.ts';

const folder = await mkdtemp(join(tmpdir(), 'edgetide-trace-'));
const path = join(folder, 'trace.csv');
after(() => rm(folder, { recursive: true }));

async function read(content: string | Buffer) {
  await writeFile(path, content);
  const { notes: _, ...trace } = await readTrace(path);
  return trace;
}

const RUNS = { seed: 20, numRuns: 200 };
const START = Date.UTC(2025, 2, 1);
const [A, B, C] = ['2025-03-01T00:00:00Z', '2025-03-01T00:01:00Z', '2025-03-01T00:02:00Z'];
const PLAIN = `timestamp,requests\n${A},5\n${B},1200.5\n`;

const TIMED: Record<string, string | Buffer> = {
  'a header': PLAIN,
  'no header': `${A},5\n${B},1200.5`,
  'a byte order mark and CRLF': `\ufeff${PLAIN.replaceAll('\n', '\r\n')}`,
  'UTF-16': Buffer.from(`\ufeff${PLAIN}`, 'utf16le'),
  'big-endian UTF-16 without a mark': Buffer.from(PLAIN, 'utf16le').swap16(),
  'semicolons and decimal commas': `Zeit;Anfragen\n${A};5\n${B};1.200,5`,
  'quotes and thousands separators': `"timestamp","requests"\n"${A}","5"\n"${B}","1,200.5"`,
  'titles and blank rows': `Demand; by minute\nExported,2025-03-02\n\n${PLAIN}\n,\n`,
  'other columns in another order': ` REQUESTS ,Site,Time (UTC)\n5,x,${A}\n1200.5,x,${B}`,
  'zone offsets': '2025-03-01T01:00:00+01:00,5\n2025-02-28 18:31-0530,1200.5',
  exponents: `${A};5.000E+00\n${B};1200.5`,
  'a separator hint': `sep=;\r\n"Time";"web"\r\n${A};5\r\n${B};1200.5`,
  'a separator hint on the header’s line': `sep=,"Time","web"\n${A},5\n${B},1.2005 K`,
  'a number for a series’ name': `"Time","200"\n${A},5\n${B},1200.5`,
  'a title that starts with a year': `2025 traffic\n${PLAIN}`,
  'a title and no header': `My site\n${A},5\n${B},1200.5`,
  'units, comments and a total': `time,requests\n,count\n${A},5\n# restarted\n${B},1200.5\nTotal,1205.5`,
  'a row of units that names none': `time,requests\n,-\n${A},5\n${B},1200.5`,
  'two exports joined': `${PLAIN}${PLAIN}`,
  'a Markdown fence and wide digits': `\`\`\`csv\n${A},５\n${B},1200.5\n\`\`\`\n`,
  'spaces between the fields': 'time requests\n2025-03-01 00:00 5\n2025-03-01 00:01   1200.5',
  'the output of uniq -c': '      5 01/Mar/2025:00:00\n 1200.5 01/Mar/2025:00:01',
  'date and time apart': 'Date,Time,Hits\n1 Mar 2025,12:00 AM,5\n1 Mar 2025,12:01 AM,1200.5',
  'the newest row first': `${B},1200.5\n${A},5`,
  'no zone, which is UTC': '2025-03-01 00:00,5\n2025-03-01 00:01,1200.5',
};
for (const [name, content] of Object.entries(TIMED)) {
  test(`reads a trace with ${name}`, async () => {
    const rows = [
      { time: START, demand: 5 },
      { time: START + 60_000, demand: 1200.5 },
    ];
    assert.deepEqual(await read(content), { rows, interval: 60 });
  });
}

test('reads a single column, with or without a header, a title or row numbers', async () => {
  for (const content of ['5\n\n7\n', 'requests\n5\n7', 'My site\n""\n5\n7', ',requests\n0,5\n1,7']) {
    assert.deepEqual(await read(content), { rows: [{ demand: 5 }, { demand: 7 }] });
  }
});

test('an empty field is a gap', async () => {
  assert.equal((await read(`${A},5\n${B},\n${C},7`)).rows[1]?.demand, null);
});

const REFUSED: [string, string, RegExp][] = [
  ['a negative demand', 'requests\n5\n\n-3', /trace\.csv, line 4: "-3" is negative/],
  ['a word for a demand', `${A},5\n${B},many`, /line 2: "many" is not a number/],
  ['a hexadecimal demand', '5\n0x10', /line 2: "0x10" is not a number/],
  ['a damaged first value', '1O0\n5', /line 1: "1O0" is not a number/],
  ['a first value with a word', 'about 100\n5', /line 1: "about 100" is not a number/],
  ['a first value that is an error', '#DIV/0!\n5', /line 1: "#DIV\/0!" is not a number/],
  ['an overflow', '1e999', /too large/],
  ['a doubtful separator', `${A};987\n${B};1.234`, /line 2: "1.234" could be a decimal/],
  ['mixed decimal marks', `${A};1.5\n${B};1,5`, /line 2: "1,5" uses another decimal mark/],
  ['unquoted commas in numbers', `timestamp,requests\n${A},1,234`, /line 2: .* has 3 field/],
  ['decimal commas in a single column', '12,5\n13,5', /line 1: "12,5" could be two columns.*--decimal comma/],
  ['a repeated time', `${A},5\n${A},6`, /line 2: .* repeats the time of line 1/],
  ['a row off the step', `${A},1\n${B},1\n${C},1\n2025-03-01T00:02:30Z,1`, /line 4: .* step is 60 s/],
  ['a mistyped year', `${A},1\n${B},1\n2052-03-01T00:02:00Z,1`, /line 3: .* limit of 1100000/],
  ['a date that does not exist', '2025-02-30,1', /"2025-02-30" is not a valid time/],
  ['a day-first date', '01/02/2025,1', /line 1: .* day first or month first.*--date-order dmy/],
  ['packed dates', '2025030100,1\n2025030101,1', /date without separators/],
  ['times with and without a zone', `${A},1\n2025-03-01 00:01,1`, /line 2: .* has no zone.*--time-zone/],
  ['two demand columns', `time,requests,hits\n${A},1,2`, /line 1: .*1: requests; 2: hits.*--series/],
  ['times alone', '1740787200\n1740787260', /which column is the demand/],
  ['an unknown clock', 'hour,requests\n1,5\n3,5', /no column of times/],
  ['an open quote', '5\n"6\n7', /line 2: .* quotation mark/],
  ['only a header', 'timestamp,requests\n', /no demand values/],
  ['nothing', '', /no demand values/],
  ['binary content', 'PK\x03\x04\0\0', /not a text file/],
];
for (const [name, content, message] of REFUSED) {
  test(`refuses a trace with ${name}`, () => assert.rejects(read(content), { name: 'EdgetideError', message }));
}

test('refuses a missing file, a folder and a file over the limit', async () => {
  await assert.rejects(readTrace(join(folder, 'absent.csv')), { kind: 'not-found' });
  await assert.rejects(readTrace(folder), /is a folder/);
  await writeFile(path, '');
  await truncate(path, MAX_TRACE_BYTES + 1);
  await assert.rejects(readTrace(path), /limit of 32 MiB/);
});

test('any spelling of a trace reads back the same, with missing rows as gaps', async () => {
  const spelling = fc.record({
    delimiter: fc.constantFrom(',', ';', '\t'),
    newline: fc.constantFrom('\n', '\r\n', '\r', '\n\n'),
    quote: fc.constantFrom('', '"'),
    header: fc.boolean(),
    swapped: fc.boolean(),
    clock: fc.constantFrom<(time: number) => unknown>(
      String,
      (ms) => ms / 1000,
      (ms) => new Date(ms).toISOString(),
    ),
  });
  const middle = fc.array(fc.option(fc.nat(1e6)), { maxLength: 5 });
  await fc.assert(
    fc.asyncProperty(spelling, middle, async ({ delimiter, newline, quote, header, swapped, clock }, demands) => {
      const rows = [1, 2, 3, 4, ...demands, 5].map((demand, index) => ({ time: START + index * 30_000, demand }));
      const table = rows.filter(({ demand }) => demand !== null).map(({ time, demand }) => [clock(time), demand]);
      const lines = [...(header ? [['Timestamp', 'Requests']] : []), ...table].map((cells) =>
        (swapped ? cells.toReversed() : cells).map((cell) => `${quote}${cell}${quote}`).join(delimiter),
      );
      assert.deepEqual(await read(lines.join(newline)), { rows, interval: 30 });
    }),
    RUNS,
  );
});

test('any jumble gives valid demand or a clear refusal', async () => {
  const piece = fc.constantFrom(A, B, '5', '0', '\n', '\n', ',', ';', '"', '.', '-', 'e', ' ', '\t', 'requests');
  await fc.assert(
    fc.asyncProperty(fc.array(piece), async (pieces) => {
      try {
        const { rows } = await read(pieces.join(''));
        assert.ok(rows.every(({ demand }) => demand === null || (Number.isFinite(demand) && demand >= 0)));
      } catch (error) {
        if (!(error instanceof EdgetideError)) throw error;
      }
    }),
    RUNS,
  );
});
