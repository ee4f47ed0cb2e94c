import { outputOf } from '../../lab/harness/command.ts';

/** Has dnsperf send the queries in `file` to a name server on loopback. Resolves to the good answers a second. */
export async function askSteadily(port: number, file: string, perSecond: number, seconds: number): Promise<number> {
  const flags = `-s 127.0.0.1 -p ${port} -e -t 1 -Q ${perSecond} -l ${seconds}`.split(' ');
  const report = await outputOf('dnsperf', [...flags, '-d', file], { timeout: (seconds + 60) * 1000 });
  return Number(/NOERROR (\d+)/.exec(report)?.[1] ?? 0) / seconds;
}
