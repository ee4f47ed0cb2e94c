// The help text of the commands that read traces or run experiments.

import type { Details } from './manual.ts';

export const EVALUATION_DETAILS: Details = {
  seed: `
The predictors retrain at the next interval. The trace must count what the service’s \`capacity\` counts. A log has
a line for each request, while one lookup or connection may carry many requests.

- The trace is converted to the fleet’s interval. A single column is taken to have that step, and ends where the
  history begins.
- A trace within the retention keeps its times. An older one moves by whole weeks, to end in the week before the
  observed history begins, or before now. Weekday and time of day stay, in \`--time-zone\` if that is given.
- Observed samples always stay, and the seed fills the intervals around them. Seeded samples expire with the
  retention.
- A new seed replaces the last one for that service and site. To seed from several files, join them first.
- The newest 200,000 rows are sent, and the newest 504,000 samples within the retention are written.`,

  forecast: `
The command prints one number a line, for up to 100,000 steps. The predictor sees the whole trace, including any
zeros at its start. \`--time-zone\` also sets the day of \`auto\`. Notes on training and failed fits go to
standard error.

No shell runs \`--command\`. It takes quotes as a shell does, but a bare \`|\`, \`>\`, \`$\` or \`~\` is refused.
The answer to a request with \`reset\` gets six times the time limit. \`--history\` is at most 100,000.`,

  backtest: `
A backtest runs the forecast and optimizer code of a live fleet. With \`--capacity\` it replays counts, and without
it single requests, which are described last. On counts, the policies are:

- \`auto\`: the default flow, which is the auto predictor sized by \`--goal\`, with damping. Its sweep tries a fixed
  head-room from 1.02 to 10,000 in place of the goal. \`--time-zone\` sets its day.
- \`ema\`, \`sarima\`: the paper’s flows. The season is a day if the trace has a step, and otherwise 10 rows. Their
  sweep takes \`--factor\` from 0.5 to 100.
- \`command\`: your own predictor, sized and swept as \`ema\` is. \`--command\` adds it to the others.
- \`hpa\`: Kubernetes’ documented defaults, which are 10% tolerance, a five-minute window before shrinking, and
  growth of four instances or double per 15 s. It sees a row’s demand when the row ends. Its sweep takes
  \`--target\` from 160% to 1%.
- \`knative\`: only if named. Knative’s documented defaults, which are a 70% target, a 60 s window, and a panic when
  the last 6 s need twice the ready instances. It sees demand and is swept as \`hpa\` is, and never scales to zero.
- \`fixed\`: one count. Its sweep goes from 1 to the count for the highest demand, or to 30.
- \`oracle\`: knows the future, and orders each instance one start-up ahead. Its sweep serves 20% to 100% of demand.

The columns are:

- \`SETTING\`: the policy’s main setting.
- \`UNSERVED\`: the share of demand that was above capacity.
- \`INSTANCE HOURS\`: instance time, which counts from the moment of ordering.
- \`WARM HOURS\`: with \`--warm\`, the time of the paused instances, which is counted apart.
- \`COST\`: instance time over the least that serves everything.
- \`CHANGES\`: how often the count changed.
- \`COST AT 1%\`: with \`--sweep\`, the cost at the setting that in hindsight leaves 1% unserved. It makes the policies
  comparable, and is \`never\` if no setting does so well.

\`--sweep\` runs each policy at 30 to 64 settings, and rows times policies may be up to 3.8 million. \`--plan\`
writes \`timestamp,demand\`, and then the counts under \`POLICY@SETTING\`, for the whole sweep if there is one.
\`--report\` writes one page that needs no network, with the table, the sweep’s curves, and capacity against demand
over time. \`--json\` prints \`{rows, interval, capacity, firstScored, runs, sweep}\`.

A backtest of counts assumes the following:

- Each row’s count is decided from the rows before it, except by \`oracle\`. The count is at least one. A gap holds
  the count, and is not scored.
- Demand is even within a row, and demand above capacity is lost, not queued.
- There are no bursts, since a trace does not show what happens within a row. A live fleet does better on spikes.
- A warm instance that starts serving is replaced in one start-up’s time.

The report draws the instances that were ordered, so with \`--startup\` it shows less shortfall than is scored. A
SARIMA order with AR or MA terms is fitted at every row, which takes minutes.

Single requests come from an access log, from a table with a row for each, or with \`--poisson\` from any counts. There
may be 5,000,000, over 100 days. Each waits for an instance with room, and none is lost. Times in whole seconds, as a
log’s are, are spread at random within their second.

- Work: every request takes \`--work\`, or else what makes the 99th percentile of 10 s spans fill \`--busy\`
  instances, 12 by default. With \`--poisson\`, work is exponential and the spans are the rows. \`--work-column\` is in
  seconds, unless its name says \`ms\`, \`us\` or \`ns\`. With \`--work\` or \`--busy\`, it gives only proportions.
- \`auto\` is a service with no \`capacity\`, which must learn the concurrency. Its sweep sets \`responseTime\` to the mean
  work plus a wait from 8 s to 0.125 s.
- \`hpa\` and \`knative\` scale on the mean of the requests in flight, queued ones included, every 15 s and 2 s. Their
  target is a share of \`--concurrency\`, swept from 160% to 5%. They and \`fixed\` have one queue for all instances.
- \`LATE\` is the share that waited over a second, and takes the place of \`UNSERVED\`. \`P99 WAIT\` is the 99th
  percentile of the waits, and \`STARTS/MIN\` the instances started a minute.
- An instance counts while it starts, while it drains, and for half a second more.
- \`--json\` adds \`requests\`, and each run has \`late\`, \`p99Wait\` and \`startsPerMinute\`. \`--plan\` has each row’s
  mean count.`,

  'experiment run': `
The clients run on this machine, which must reach the name server and the instances. Without \`--registry\`, the
sample runs as processes, which works only with agents on this machine, as in the demo. \`--registry\`, \`--hosts\`,
\`--repetitions\` and \`--seed\` replace those fields of the scenario, and \`--quick\` applies its \`quick\` fields.

Ctrl-C removes the experiment’s instances and keeps what was measured. With \`--json\`, the summary goes to standard
output, and progress goes to standard error as JSON lines.

\`--out\` must hold no results yet. The command writes \`report.html\`, \`summary.json\` and \`samples.csv\` there at
the end, and between runs at most once a minute. The package’s \`docs/reference/scenario-file.md\` describes them under
“Result files”.`,

  'experiment images': `
The command needs no Docker, root or public registry, and uses the login of \`edgetide registry login\`. It builds
from \`/usr/sbin/nginx\`, or from \`/usr/bin/python3\` and the modules that Flask loads. So run it on Debian or
Ubuntu, with the hosts’ architecture and the packages \`nginx-light\` and \`python3-flask\`.

Each size, from 0.000001 to 500 MB, makes a tag such as \`edgetide-nginx:5mb\`. An image has two layers: a base that
all sizes share, and the content. The same packages and Node.js give the same digest. \`--json\` prints \`{"images":
[{"sample", "size", "image", "reference", "bytes"}]}\`.`,
};
