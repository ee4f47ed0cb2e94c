import type { Command } from 'commander';
import type { NameFlags } from '../doctor/examine-names.ts';
import { portOption } from '../support/options.ts';
import { doctorCommand } from './doctor.ts';

/** `doctor` with the name server's checks added, in a file of its own to keep them out of the agent's bundle. */
export function doctorWithNames(): Command {
  return doctorCommand<NameFlags>(async (flags) => {
    const { zone, dnsAddress, dnsPort, publicAddress, resolver, url } = flags;
    const isAsked = [zone, dnsAddress, dnsPort, publicAddress, resolver, url].some((flag) => flag !== undefined);
    const { examineNames } = await import('../doctor/examine-names.ts');
    return { findings: await examineNames(flags, isAsked), skipHost: isAsked };
  })
    .description('check that this host can run instances, and that resolvers reach the zone; say how to mend either')
    .optionsGroup('To check only the zone’s delegation, its glue and port 53:')
    .option('--zone <name>', 'the zone, as for `start`')
    .option('--dns-address <ip>', 'where its name server is to listen, if it is not running yet')
    .option('--dns-port <port>', 'the name server’s port (default: 53)', portOption)
    .option('--url <url>', 'a running orchestrator (default: this account’s own)')
    .option('--public-address <ip>', 'where resolvers reach it, behind NAT')
    .option('--resolver <ip[:port]>', 'finds the parent zone’s servers (default: this machine’s resolver)');
}
