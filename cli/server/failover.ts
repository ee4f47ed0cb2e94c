import RED from 'node-red';
import { advertisedUrl, type GivenEtcd, parseFailoverSettings } from '../../fleet/ha/index.ts';
import type { Fleet } from '../../fleet/index.ts';
import { useEtcd } from '../../fleet/registry.ts';
import { hostAndPort, isLoopback } from '../../lib/support/addresses.ts';
import { shareAccounts } from '../auth/shared-accounts.ts';
import type { Settings } from './settings.ts';

type Join = (fleet: Fleet, listening: { port: number; certificate?: string }) => Promise<void>;

/** Checks the settings, and has the fleet open on etcd. Call the returned function once the API listens. */
export async function prepareFailover(given: GivenEtcd, settings: Settings, wantsTls = false): Promise<Join> {
  const parsed = parseFailoverSettings(given);
  const scheme = wantsTls || settings.https ? 'https' : 'http';
  const urlAt = (port: number): string =>
    advertisedUrl(parsed, `${scheme}://${hostAndPort(settings.uiHost, port)}${settings.httpAdminRoot}`);
  urlAt(settings.uiPort);
  await useEtcd(parsed);

  return async ({ failover }, { port, certificate }) => {
    if (!failover) return;
    const exposed = parsed.etcd.endpoints.find((url) => url.startsWith('http:') && !isLoopback(new URL(url).hostname));
    if (exposed) RED.log.warn(plainHttpWarning(exposed));
    await failover.start({ url: urlAt(port), certificate });
    await failover.checkName();
    failover.checkKey();
    if (!settings.adminAuth) void shareAccounts(failover, (text) => RED.log.warn(text));
  };
}

function plainHttpWarning(endpoint: string): string {
  const remedy = 'Give etcd TLS and client certificates, unless the network is private.';
  return `etcd at ${endpoint} has no TLS, so whoever is on the network can read what is not sealed, and change or delete the fleet. ${remedy}`;
}
