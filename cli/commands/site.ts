import type { Command } from 'commander';
import { DEFAULT_SITE } from '../../lib/model/events.ts';
import { type ClientOptions, clientCommand, clientOf, commandGroup } from '../support/options.ts';
import { report } from '../support/output.ts';
import { sitesText } from '../support/status-text.ts';

interface SetOptions extends ClientOptions {
  /** False after --no-network. */
  network?: string[] | false;
  fallback?: string[] | false;
}

export function siteCommand(): Command {
  const set = clientCommand('set', 'add a site, or replace its networks or its fallbacks')
    .argument('<name>', 'the site’s name')
    .option('--network <cidr...>', 'its clients’ networks, such as 10.1.0.0/16 or 2001:db8::/32')
    .option('--fallback <site...>', 'the sites to try first when it is empty or full')
    .option('--no-network', 'remove all its networks')
    .option('--no-fallback', 'remove all its fallbacks')
    .action(setSite);
  const list = clientCommand('ls', 'list the sites').action(async (options: ClientOptions) => {
    const { sites } = await clientOf(options).sites();
    report(options, { sites }, sitesText(sites));
  });
  const remove = clientCommand('rm', 'remove a site that has no hosts')
    .argument('<name>', 'the site’s name')
    .action(async (name: string, options: ClientOptions) => {
      const text = `${name} is removed, and its networks with it.`;
      report(options, await clientOf(options).deleteSite(name), text);
    });
  return commandGroup('site', 'set, list and remove sites', [set, list, remove]);
}

async function setSite(name: string, options: SetOptions): Promise<void> {
  const client = clientOf(options);
  const stored = (await client.sites()).sites.find((site) => site.name === name);
  const site = await client.setSite(name, {
    networks: (options.network ?? stored?.networks) || [],
    fallback: (options.fallback ?? stored?.fallback) || [],
  });
  const { length } = site.networks;
  const networks = length === 1 ? site.networks[0] : `${length} networks`;
  const withoutNetworks = name === DEFAULT_SITE ? 'all other clients' : 'no clients of its own';
  const clients = length > 0 ? `the clients in ${networks}` : withoutNetworks;
  const fallback = site.fallback.length > 0 ? `, and falls back on ${site.fallback.join(', then ')}` : '';
  report(options, site, `${name} has ${clients}${fallback}.`, ...site.warnings);
}
