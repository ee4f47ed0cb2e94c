import { codeOf } from '../../lib/model/errors.ts';
import { openDoor } from '../resolver/door.ts';
import { firewallRemedy, PORT_REMEDY, readRuleset, SHUT_OUT } from '../resolver/firewall.ts';
import { DNS_PORT, OWN_PORT, shutsOut } from '../resolver/rules.ts';
import { miss } from './finding.ts';

const LOSS = 'Instances cannot call services by name.';
/** The gateway may not exist yet. This shows as well whether the port is forbidden, or held on every address. */
const SPARE_ADDRESS = '127.0.53.53';

/** For a host with containers or domains. */
export async function checkResolver(subnet: string | undefined): Promise<string> {
  const ruleset = await readRuleset();
  if (ruleset !== undefined) {
    if (shutsOut(ruleset)) miss(`${LOSS} ${SHUT_OUT}`, firewallRemedy(subnet ?? 'SUBNET'));
    return `instances’ lookups are led to port ${OWN_PORT} of their gateway`;
  }
  const door = await openDoor(SPARE_ADDRESS, DNS_PORT, () => () => undefined).catch((error: unknown) => {
    const cause = codeOf(error) === 'EADDRINUSE' ? 'another program holds it' : 'this user may not';
    return miss(`${LOSS} The agent cannot listen on port ${DNS_PORT}, since ${cause}.`, PORT_REMEDY);
  });
  await door.close();
  return `instances ask at port ${DNS_PORT} of their gateway`;
}
