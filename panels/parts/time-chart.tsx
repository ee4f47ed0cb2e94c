import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import uPlot from 'uplot';

const HEIGHT = 320;

/** The first column of `data` is Unix milliseconds. A new `series` array rebuilds the chart, so keep it constant. */
export function TimeChart({ series, data }: { series: uPlot.Series[]; data: uPlot.AlignedData }): VNode {
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | null>(null);
  useEffect(() => {
    const element = box.current;
    if (!element) return undefined;
    const size = (): { width: number; height: number } => ({ width: element.clientWidth, height: HEIGHT });
    const chart = new uPlot({ ...size(), ms: 1, series: [{}, ...series] }, data, element);
    const observer = new ResizeObserver(() => chart.setSize(size()));
    observer.observe(element);
    plot.current = chart;
    return (): void => {
      observer.disconnect();
      chart.destroy();
    };
  }, [series]);
  useEffect(() => plot.current?.setData(data), [data]);
  return <div ref={box} />;
}
