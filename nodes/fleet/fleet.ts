import type { NodeAPI, NodeDef } from 'node-red';
import { parseAcmeSettings } from '../../fleet/dns/index.ts';
import { fleets, serveApi, sweepFleets, takeFleet } from '../../fleet/registry.ts';
import { messageOf } from '../../lib/model/errors.ts';
import { DEFAULT_INTERVAL, parseInterval, parseRetentionDays } from '../../lib/model/interval.ts';
import { checkFormVersion, type FleetNode } from '../common/define-node.ts';
import { defaultsOf, type Form, filled } from '../common/settings.ts';
import { resignIfExiting, setUpFailover } from './failover.ts';
import { followFlowState } from './flow-state.ts';
import { dashboardWarning, editorWarning, permitOf } from './guards.ts';
import { serveSession } from './session.ts';

/** An imported loop brings a fleet node of its own, whose blank must not undo the interval of the one that runs. */
function intervalsSet(RED: NodeAPI): string[] {
  const intervals = new Set<string>();
  RED.nodes.eachNode((definition) => {
    const { type, d: isDisabled, interval }: Form = { ...definition };
    if (type === 'edgetide-fleet' && !isDisabled && filled(interval) !== undefined) intervals.add(String(interval));
  });
  return [...intervals];
}

export default function register(RED: NodeAPI): Promise<void> {
  serveApi(RED.httpAdmin, permitOf(RED), followFlowState(RED.events));
  serveSession(RED);
  RED.events.on('flows:started', () => {
    sweepFleets().catch((error: unknown) => RED.log.error(`Edgetide: ${messageOf(error)}`));
  });

  RED.nodes.registerType('edgetide-fleet', function (this: FleetNode, definition: NodeDef) {
    RED.nodes.createNode(this, definition);
    const form: Form = { ...definition };
    try {
      checkFormVersion(form);
      const defaults = defaultsOf(RED);
      const intervals = intervalsSet(RED);
      if (intervals.length > 1)
        this.warn(`Fleet nodes set intervals of ${intervals.join(' and ')} s. The first holds.`);
      const interval = parseInterval(intervals[0] ?? filled(form.interval) ?? defaults.interval ?? DEFAULT_INTERVAL);
      const retentionDays = parseRetentionDays(defaults.retentionDays);
      const acme = parseAcmeSettings(defaults.acme);
      this.fleet = takeFleet(String(filled(form.dataDir) ?? defaults.dataDir), this.id);
      this.fleet.configure({ interval, retentionDays, acme });
    } catch (error) {
      this.failure = error;
      this.error(messageOf(error));
    }
    for (const warning of [editorWarning(RED), dashboardWarning(RED)]) if (warning) this.warn(warning);
    const unsubscribe = this.fleet?.subscribe((event) => {
      if (event.type === 'fault') this.error(event.message);
    });
    this.on('close', (done: () => void) => {
      unsubscribe?.();
      fleets().release(this.id);
      resignIfExiting().then(done, done);
    });
  });
  // Node-RED waits for this before it starts the flows.
  return setUpFailover(RED);
}
