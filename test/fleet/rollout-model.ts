import { rolloutFor } from '../../fleet/control/rollout/begin.ts';
import { advance, judge } from '../../fleet/control/rollout/steps.ts';
import { candidatesFor } from '../../fleet/scheduler/candidates.ts';
import { plan } from '../../fleet/scheduler/plan.ts';
import { isOnTrial, isStepReady, sidesOf } from '../../fleet/scheduler/rollout-sides.ts';
import { planSplit, splitOf } from '../../fleet/scheduler/split.ts';
import { weightsOf } from '../../fleet/scheduler/weights.ts';
import { NO_BACK_OFF } from '../../fleet/state/failures.ts';
import { specOn, specsOf } from '../../fleet/state/specs.ts';
import { isActive, labelsOf } from '../../lib/model/instance.ts';
import { hostNamed } from '../support/samples.ts';

/** The pure parts of a rollout, with hosts on which nothing happens until the test says so. */
export class Model {
  instances = [];
  serial = 0;

  constructor(service, target, room = [250, 250]) {
    this.entry = { service, revision: 1 };
    this.target = target;
    this.hosts = room.map((maxInstances, at) => hostNamed('abc'[at], { maxInstances }));
    this.settle();
  }

  get standing() {
    const { target, instances, hosts, entry } = this;
    const named = (name) => hosts.find((host) => host.name === name);
    return { target, warm: 0, specs: specsOf(entry), instances, hostNamed: named };
  }

  get sides() {
    return sidesOf(this.entry, this.standing, 1);
  }

  get weights() {
    return weightsOf(this.entry, this.standing, 1);
  }

  in(state) {
    return this.instances.filter((instance) => instance.state === state);
  }

  apply(service) {
    const next = { service, revision: this.entry.revision + 1 };
    this.entry = { ...next, rollout: rolloutFor(this.entry, next, this.in('ready'), 0) };
  }

  /** Returns whether it moved on. */
  step(hasStood) {
    const { sides, entry } = this;
    if (!sides) return false;
    const facts = { isReady: isStepReady(sides, this.standing), hasStood };
    this.entry = { ...entry, rollout: advance(entry.rollout, facts, entry.service.rollout) };
    return this.entry.rollout !== entry.rollout;
  }

  /** As its agent would report it. */
  become(instance, state) {
    Object.assign(instance, { state }, state === 'ready' && { startup: {} });
    const { sides, entry } = this;
    if (!sides || !isOnTrial(instance, entry)) return;
    this.entry = { ...entry, rollout: judge(entry.rollout, instance, this.in('starting'), entry.service.rollout) };
  }

  forget(gone) {
    this.instances = this.instances.filter((instance) => !gone.includes(instance));
  }

  reconcile() {
    const { standing } = this;
    const residents = (name) => this.instances.filter(({ host }) => host === name);
    const load = (name) => residents(name).filter(isActive).length;
    const hostsByLoad = () => this.hosts.map(({ name }) => name).sort((a, b) => load(a) - load(b));
    const around = { residents, load, hostsByLoad, backOff: () => NO_BACK_OFF };
    const split = splitOf(this.entry, standing, 1);
    const plans = split
      ? planSplit(split, standing, around, 0)
      : [[standing, plan(standing, candidatesFor(standing, around, 0))]];
    for (const [{ specs }, { deploy, takeBack, remove }] of plans) {
      for (const instance of takeBack) instance.state = 'starting';
      this.forget(remove.filter(({ state }) => state !== 'ready'));
      for (const instance of remove) instance.state = 'draining';
      for (const host of deploy) {
        const labels = labelsOf(specOn(standing.hostNamed(host), specs));
        this.instances.push({ ...labels, id: `web-${++this.serial}`, host, state: 'starting', createdAt: this.serial });
      }
    }
  }

  /** Lets every start succeed and every drain end, and with `stepping` every step pass, until nothing is left to do. */
  settle({ stepping = true, afterEach = () => undefined } = {}) {
    for (let round = 0; round < 500; round++) {
      const hasMoved = this.step(stepping);
      this.reconcile();
      afterEach();
      if (!hasMoved && this.instances.every(({ state }) => state === 'ready')) return;
      for (const instance of this.in('starting')) this.become(instance, 'ready');
      this.forget(this.in('draining'));
    }
    throw new Error('It never comes to rest.');
  }

  /** Ready instances by build, or their shares of the clients in percent. */
  byBuild(measure = () => 1) {
    const builds = [...Map.groupBy(this.in('ready'), ({ build }) => build)];
    const sum = (own) => Math.round(own.reduce((total, each) => total + measure(each), 0));
    return Object.fromEntries(builds.map(([build, own]) => [build, sum(own)]));
  }

  get traffic() {
    const { weights } = this;
    return this.byBuild(({ id }) => (100 * (weights.get(id) ?? 1)) / this.in('ready').length);
  }
}
