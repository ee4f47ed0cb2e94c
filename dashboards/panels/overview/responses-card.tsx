import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import type uPlot from 'uplot';
import type { ResponseSeries } from '../../../lib/model/response-series.ts';
import { formatCount, formatResponseTime, formatShare } from '../parts/format.ts';
import { Card } from '../parts/index.tsx';
import type { Span } from '../parts/span.ts';
import { TimeChart } from '../parts/time-chart.tsx';
import { STEPPED, stepsIn } from './steps.ts';

const TITLE = 'Response times and errors';
const TIMES: uPlot.Series[] = [
  { label: 'Median', stroke: 'var(--et-sky)', fill: 'var(--et-area)', width: 1.5, ...STEPPED },
  { label: '99th percentile', stroke: 'var(--et-text)', width: 2, ...STEPPED },
];
const TIMES_AND_STATED: uPlot.Series[] = [
  ...TIMES,
  { label: 'Stated response time', stroke: 'var(--et-orange)', width: 2, dash: [5, 4], ...STEPPED },
];
const ERRORS: uPlot.Series[] = [{ label: 'Errors', stroke: 'var(--et-red)', width: 2, ...STEPPED }];
/** Without any error the axis would reach 100%, and with very few it would make much of them. */
const LEAST_TOP_SHARE = 0.01;

const WHY_NONE: Record<NonNullable<ResponseSeries['seen']>, string> = {
  all: 'No response was recorded in this range.',
  some: 'No response was recorded in this range. Routed hosts do not see requests.',
  none: 'These are not measured, since only forwarded hosts see requests, and only those of an HTTP service.',
};

interface ResponsesCardProps {
  responses: ResponseSeries;
  span: Span;
  hasSites: boolean;
  onZoom(span: Span): void;
}

function Charts({ responses, span, onZoom }: Omit<ResponsesCardProps, 'hasSites'>): VNode {
  const { time, median, p99, errors, stated } = responses;
  const [times, shares] = useMemo(() => {
    const columns = stated ? [median, p99, time.map(() => stated)] : [median, p99];
    return [stepsIn(span, responses, columns), stepsIn(span, responses, [errors])];
  }, [responses, span]);
  return (
    <>
      <TimeChart
        key={stated === undefined}
        series={stated ? TIMES_AND_STATED : TIMES}
        data={times}
        format={formatResponseTime}
        height={200}
        label="Response times over time"
        onZoom={onZoom}
      />
      <TimeChart
        series={ERRORS}
        data={shares}
        format={formatShare}
        leastTop={LEAST_TOP_SHARE}
        height={120}
        label="The share of errors over time"
        onZoom={onZoom}
      />
    </>
  );
}

function summaryOf({ requests, median, p99, errors }: ResponseSeries['summary']): string {
  const times = `median ${formatResponseTime(median)}, 99th percentile ${formatResponseTime(p99)}`;
  return `${formatCount(requests)} answered in this range: ${times}, ${errors ? formatShare(errors) : 'no'} errors`;
}

export function ResponsesCard({ hasSites, ...props }: ResponsesCardProps): VNode {
  const { summary, seen = 'all' } = props.responses;
  if (summary.requests === 0) {
    return (
      <Card title={TITLE}>
        <p class="et-muted">{WHY_NONE[seen]}</p>
      </Card>
    );
  }
  return (
    <Card title={TITLE} actions={<small>{summaryOf(summary)}</small>}>
      <Charts {...props} />
      <small class="et-hint">
        A response time runs from a request’s arrival at a host until its answer is sent, and is estimated from ranges
        such as 100 to 200 ms. An error is a status of 500 or more. A break is a time without requests.
        {seen !== 'all' && ' Only HTTP requests at forwarded hosts are seen.'}
        {hasSites && ' The charts show what this site’s hosts answered.'}
      </small>
    </Card>
  );
}
