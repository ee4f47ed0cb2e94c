import { Command } from 'commander';
import { addTraceOptions } from '../support/trace-options.ts';
import type { Topic } from './manual.ts';

export const TRACE_TOPIC: Topic = {
  title: 'Reading a trace',
  // Each command lists its own flag for the step, since `demo` has another name for it.
  options: () => addTraceOptions(new Command()).options.filter(({ long }) => long !== '--interval'),
  text: `
A trace is a table, a Grafana export, a Prometheus reply or an access log. It may be gzipped, and may come from a
pipe as \`/dev/stdin\`. What the reader assumed or skipped goes to standard error. What it cannot settle is refused,
with the line and the flag that would settle it.

A trace may span 1,100,000 intervals, including gaps. A table or reply may have 32 MiB unpacked, and a table 256
columns. A log may have any size.

A table has times and values, or is a single column of consecutive intervals:

- Encoding: UTF-8 or UTF-16, with any line ending.
- Separator: comma, semicolon, tab, \`|\`, what a \`sep=\` line names, or spaces between a time and a number. Fields
  may be quoted.
- Header: optional, and a row of units may follow it. Title rows, blank rows, \`#\` comments, a repeated header and
  a last row named \`Total\` are skipped.
- Order: any. A repeated row counts once, and a second value for the same time is refused.
- Time column: named \`timestamp\`, \`time\`, \`date\`, \`datetime\`, \`ts\` or \`epoch\`, or known by its values.
  Date and clock may be two columns.
- Demand column: the only one with numbers, or the one named \`requests\`, \`demand\`, \`count\`, \`value\`,
  \`hits\` or \`lookups\`.
- Several series: a column for each, or rows for each beside a column of names. \`--series\` takes a name, part of a
  name or a number.
- Numbers: \`1234\`, \`12.5\`, \`1.2e3\`, \`1.234,5\`, \`1 234\` or \`1.2K\`. A negative number or other text is
  refused.
- No value: an empty field (\`""\` in a single column), \`NaN\`, \`null\`, \`n/a\`, \`-\` or \`undefined\`.
- Dates: \`2025-03-14\`, \`20250314\`, \`14/03/2025\`, \`3/14/25\`, \`14-Mar-25\` or \`Fri, March 14th 2025\`. Month
  names may be English, Dutch, French, German, Italian, Portuguese or Spanish. Any unambiguous date, or rows that
  run past midnight, settle whether the day or the month comes first.
- Clocks: \`15:30\`, \`15:30:00.250\` or \`3:30 PM\`, optionally with \`Z\`, \`UTC\`, \`+01:00\` or \`GMT+1\`. An
  abbreviation such as \`CST\` needs \`--time-zone\`. The order of the rows settles the hour that repeats in autumn.
- Times as numbers: Unix seconds, milliseconds, microseconds or nanoseconds. Under a time heading, seconds from 0
  and spreadsheet days such as \`45730.65\` work too.

A row’s time is the start of its interval, and the step is the commonest distance between rows. A step without a
value is a gap, which is not zero demand. Times that waver by up to a tenth of a step are moved onto it. Rows with
no regular step need \`--interval\`, which \`demo\` calls \`--trace-interval\`.

A longer interval sums rows, and leaves out partial intervals at the ends. An interval that lacks up to half its
rows is scaled up, and one that lacks more is a gap. A shorter interval spreads each row evenly, so the result lacks
the bursts of real traffic.

In Grafana, use a panel’s Inspect > Data > Download CSV, with “Series joined by time” for several series. Turn
“Formatted data” off, or else values are rounded and you must give the dashboard’s \`--time-zone\`. A unit such as
\`req/s\`, or a name such as \`sum(rate(...))\`, marks the values as rates, which are multiplied by the step.
Otherwise they are counts, unless you give \`--values\`.

A table with a row for each request is counted as a log is. It is known by having no demand column, and by columns
such as \`path\`, \`status\`, \`duration\` or \`tokens\`, or times that keep no step. If it is refused as unclear, give
\`--values rows\`. A note names any column that is taken for the demand without a demand’s name.

The JSON of CloudWatch’s \`get-metric-statistics\` is read if it has the statistic \`Sum\`.

A Prometheus reply from \`/api/v1/query_range\` does not hold its query, so say what its values are:

- Give \`--values rate\` for \`rate()\` or \`irate()\`, and \`--values count\` for \`increase()\` over one step.
  Without the flag, whole numbers are read as counts and fractions are refused. Each value keeps its time, though it
  describes the window before.
- Give \`--values counter\` for a counter, unless its name ends in \`_total\` or \`_count\`. Without the flag, a
  series that climbs over 12 samples or more is refused.
- Missing samples, \`NaN\`, \`Inf\` and a counter’s restart are gaps. With \`--series sum\`, counters are
  differenced one by one, and an interval is a gap only if no series has a value.

An access log is in the common or combined format, or any other with \`[01/Mar/2025:14:30:00 +0000]\` before a
quoted request. It may also be HAProxy’s, which needs \`--time-zone\` unless it is in UTC, Caddy’s in JSON, an Amazon
load balancer’s, or in the W3C format of IIS. Each line is one request, lines may be in any order, and the default step is 30 s.

- An interval without lines is zero demand. The longest silence is reported if it reaches five minutes, and
  \`--max-silence\` turns long silences into gaps.
- A partial first or last interval is left out. It counts as partial if five or more requests were due in its silent
  part, at the rate of the interval beside it.
- Lines without a readable time are skipped and counted. If most lines are such, the file is refused.`,
};
