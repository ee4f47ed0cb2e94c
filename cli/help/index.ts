import { Command, type Option } from 'commander';
import { withEtcdOptions } from '../support/etcd-options.ts';
import { clientCommand, dataDirCommand } from '../support/options.ts';
import { AGENT_DETAILS, AGENT_TOPICS } from './agent.ts';
import { EVALUATION_DETAILS } from './evaluation.ts';
import { FLEET_DETAILS } from './fleet.ts';
import type { Manual } from './manual.ts';
import { ORCHESTRATOR_DETAILS } from './orchestrator.ts';
import { SERVICE_DETAILS } from './services.ts';
import { TRACE_TOPIC } from './traces.ts';

const ZONE_CHECKS = `
While this account runs an orchestrator, the command also checks the zone. Any of the zone’s flags makes it check
only the zone. These checks can fail:

- \`port 53\`: this account may not listen there, the address is not this machine’s, or another program holds the
  port.
- \`name server NAME\`: an extra name server is silent or has stopped.
- \`delegation\`: the parent lists no server for the zone, or one that is not Edgetide.
- \`glue\`: the parent has no address for a server inside the zone, or a different one than Edgetide gives.
- \`DNSSEC\`: the parent has a DS record for the zone.
- \`answers by UDP\`, \`answers by TCP\`: a listed address does not answer with authority.

Only a check from another machine, with \`--url\`, passes through your firewall. Without \`--resolver\`, nothing is
asked about a reserved name such as \`.test\` or \`example.com\`.`;

function only(flag: string, { options }: Command): Option[] {
  return options.filter(({ long }) => long === flag);
}

export const MANUAL: Manual = {
  details: {
    ...ORCHESTRATOR_DETAILS,
    ...AGENT_DETAILS,
    ...FLEET_DETAILS,
    ...SERVICE_DETAILS,
    ...EVALUATION_DETAILS,
    doctor: `${AGENT_DETAILS.doctor}\n${ZONE_CHECKS}`,
  },
  topics: [
    {
      title: 'Reaching the orchestrator',
      options: () => only('--url', clientCommand('', '')),
      text: `
The URL may have a path prefix. On the orchestrator’s machine, an account that can read the data directory needs no
token, since commands read \`running.json\` there. Set \`EDGETIDE_DATA_DIR\` if that directory is not the default.

Elsewhere, put a token in \`EDGETIDE_TOKEN\`, and name a copy of a self-signed certificate in \`EDGETIDE_CERT\`. A
command sends no token or request body by plain HTTP to another machine, unless \`EDGETIDE_PLAIN_HTTP\` is 1.`,
    },
    {
      title: 'Data directory',
      options: () => only('--data-dir', dataDirCommand('', '')),
      text: 'A command with this flag works on the orchestrator’s files, so run it on that machine.',
    },
    { title: 'JSON output', options: () => only('--json', clientCommand('', '')), text: '' },
    {
      title: 'Reaching etcd',
      options: () => withEtcdOptions(new Command()).options,
      text: `
Edgetide needs etcd 3.4 or later. Fleets can share one etcd under different prefixes. These flags win over
\`edgetide.etcd\` in the data directory’s \`settings.js\`.`,
    },
    ...AGENT_TOPICS,
    TRACE_TOPIC,
  ],
};
