import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { examine, type Finding, miss } from '../../agent/doctor/finding.ts';
import { listenTcp } from '../../dns-lb/tcp-listener.ts';
import { listenUdp } from '../../dns-lb/udp-listener.ts';
import { codeOf } from '../../lib/model/errors.ts';
import { hostAndPort } from '../../lib/support/addresses.ts';
import { listenError } from '../../lib/support/listen-error.ts';
import { rangeOf, type Subject } from './subject.ts';

const CHECK = 'port 53';

/** `isPublic` is false for a zone that nobody can delegate, which may listen anywhere. */
export async function examinePort(subject: Subject, isPublic: boolean): Promise<Finding> {
  const { address, port, isRunning } = subject;
  const place = hostAndPort(address, port);
  const found = await examine(CHECK, 'fail', async () => {
    if (isRunning) return `Edgetide listens on ${place}`;
    await tryToListen(address, port);
    return `this account can listen on ${place}`;
  });
  if (found.status !== 'ok' || !isPublic || (port === 53 && rangeOf(address) !== 'loopback')) return found;
  return {
    check: CHECK,
    status: 'warn',
    detail: `The name server is on ${place}, but resolvers ask only port 53 of a public address.`,
    remedy: 'Start with --dns-address ADDRESS --dns-port 53, unless that is forwarded here.',
  };
}

async function tryToListen(address: string, port: number): Promise<void> {
  try {
    for (const listen of [listenTcp, listenUdp]) await (await listen(address, port, () => undefined)).close();
  } catch (error) {
    if (codeOf(error) === 'EADDRINUSE') await blameHolder(address, port);
    if (codeOf(error) === 'EACCES') {
      const remedy =
        'Run Edgetide from its systemd unit, which grants CAP_NET_BIND_SERVICE (docs/operations.md), or as root.';
      miss(`This account may not listen on port ${port}.`, remedy);
    }
    throw listenError(error, { who: 'The name server', address, port, setting: '--dns-port' });
  }
}

async function blameHolder(address: string, port: number): Promise<never> {
  const listed = await promisify(execFile)('ss', ['-Hlntup', `sport = :${port}`]).catch(() => ({ stdout: '' }));
  const isOnAll = rangeOf(address) === 'unspecified';
  const rivals = [hostAndPort(address, port), `0.0.0.0:${port}`, `*:${port}`, `[::]:${port}`];
  const lines = listed.stdout
    .split('\n')
    .filter((line) => line && (isOnAll || rivals.includes(line.split(/\s+/)[4] ?? '')));
  // Without root, ss names no program, but only systemd-resolved uses these addresses.
  const others = lines.filter((line) => !/127\.0\.0\.5[34]\b|systemd-resolve/.test(line));
  if (lines.length > 0 && others.length === 0) {
    miss(
      `systemd-resolved holds port ${port}.`,
      'Give --dns-address this machine’s own address, or set DNSStubListener=no in /etc/systemd/resolved.conf, link /etc/resolv.conf to /run/systemd/resolve/resolv.conf and restart it.',
    );
  }
  const [, program, pid] = /\("([^"]+)",pid=(\d+)/.exec(others.join('\n')) ?? [];
  return miss(
    `${program ? `${program} (process ${pid})` : 'Another program'} holds port ${port}.`,
    `Stop it, or bind it to another address; \`sudo ss -lntup sport = :${port}\` shows it. If it is Edgetide, give --url.`,
  );
}
