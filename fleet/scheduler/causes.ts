import { type Instance, isActive } from '../../lib/model/instance.ts';
import { listed } from '../../lib/optimizer/placement.ts';
import { type ServiceEntry, specsOf } from '../state/index.ts';
import type { SiteAllocation } from './allocate.ts';
import type { ServiceContext } from './context.ts';
import { describeAllocation } from './reasons.ts';
import { type Operation, siteOfOperation } from './snapshot.ts';
import { whyLeaves, whyRollsOut } from './unwanted.ts';

export type CausedOperation = Operation & {
  cause: string;
  /** Whether it follows from a change of its site's count since the last plan. */
  isForCount: boolean;
};

/** What a plan hands on to the next about one site, since a start may have to wait until its cause is out of sight. */
export interface SiteMemo {
  count: number;
  /** Why fewer instances than `count` run or are starting. */
  lack?: string;
}

/** What one plan knows of one site. */
interface SiteView {
  context: ServiceContext;
  entry: ServiceEntry;
  own: SiteAllocation;
  all: readonly SiteAllocation[];
  outgoing: readonly Instance[];
  earlier: SiteMemo | undefined;
}

/** Says what the count is, or how it has changed, and which limit sets it. */
function countCause({ context, entry, own, all }: SiteView, before: number, isStart: boolean): string {
  const { targets } = context.snapshot;
  const service = targets.limited(entry.service);
  const { min, max } = service.replicas;
  const { count, site } = own;
  const limit = context.whole.target.count === (isStart ? min : max) && (isStart ? 'minimum' : 'maximum');
  const named = (all.length === 1 && limit) || 'target';
  const core = context.whole.target.core;
  const sentences =
    before === count
      ? [`Its ${named} is ${count}.`, core && `A base of ${core.count} belongs on ${core.host}.`]
      : [
          `The count ${isStart ? 'rose' : 'fell'} from ${before} to ${count}${named === 'target' ? '' : `, its ${named}`}.`,
        ];
  return [...sentences, ...describeAllocation(own, all, targets.at(service, site).count, service)]
    .filter(Boolean)
    .join(' ');
}

/** What has cost the site instances, or is about to. */
function lossCause({ context, entry, own, outgoing }: SiteView): string {
  const here = context.whole.instances.filter(({ site }) => site === own.site);
  const failed = here.filter(({ state }) => state === 'failed').map(({ id }) => id);
  const replaced = here.filter((each) => outgoing.includes(each)).map((each) => whyLeaves(context, entry, each));
  const sentences = [failed.length > 0 && `${listed(failed, ', ')} failed.`, ...replaced, whyRollsOut(entry)];
  return [...new Set(sentences)].filter(Boolean).join(' ');
}

function riseAt({ own, earlier }: SiteView): number {
  return own.count - (earlier?.count ?? own.count);
}

function startCause(view: SiteView): string {
  const { own, earlier } = view;
  return (
    lossCause(view) || (earlier?.lack ? `${earlier.lack} The start had to wait.` : countCause(view, own.count, true))
  );
}

function poolCause({ own }: SiteView): string {
  return `The warm pool is to hold ${own.warm}.`;
}

/** Returns the function that gives each of the site's operations its cause, in their order. */
function causesAt(view: SiteView): (operation: Operation) => CausedOperation {
  const { context, entry, own, outgoing } = view;
  const rise = riseAt(view);
  let unexplained = Math.abs(rise);
  const isCurrent = ({ release }: Instance): boolean => specsOf(entry).some((spec) => spec.release === release);
  const apartFromCount = ({ goal, instance }: Operation): string | undefined => {
    if (goal === 'ready') return undefined;
    if (!instance) return poolCause(view);
    if (instance.state === 'failed') return 'It had failed.';
    if (isActive(instance)) return outgoing.includes(instance) ? whyLeaves(context, entry, instance) : undefined;
    const { draining, leaving } = context.whole.hostNamed(instance.host) ?? {};
    const isUnwanted = draining || leaving || !(isCurrent(instance) || context.whole.target.builds);
    return isUnwanted ? whyLeaves(context, entry, instance) : poolCause(view);
  };
  return (operation) => {
    const isStart = operation.goal === 'ready';
    const other = apartFromCount(operation);
    const isForCount = !other && isStart === rise > 0 && unexplained-- > 0;
    if (isForCount) return { ...operation, isForCount, cause: countCause(view, own.count - rise, isStart) };
    const cause = other ?? (isStart ? startCause(view) : (whyRollsOut(entry) ?? countCause(view, own.count, false)));
    return { ...operation, isForCount, cause };
  };
}

function memoOf(view: SiteView, operations: readonly Operation[]): SiteMemo {
  const { context, own, earlier, outgoing } = view;
  const { site, count } = own;
  const staying = context.whole.instances.filter(
    (each) => each.site === site && isActive(each) && !outgoing.includes(each),
  );
  if (staying.length + operations.filter(({ goal }) => goal === 'ready').length >= count) return { count };
  const rise = riseAt(view);
  return { count, lack: rise > 0 ? countCause(view, count - rise, true) : lossCause(view) || earlier?.lack };
}

/** Gives every operation of a plan its cause. `memos` are those of the service's last plan, by site. */
export function withCauses(
  context: ServiceContext,
  {
    allocations: all,
    outgoing,
    operations,
  }: { allocations: SiteAllocation[]; outgoing: Instance[]; operations: Operation[] },
  memos: ReadonlyMap<string, SiteMemo> | undefined,
): { operations: CausedOperation[]; memos: ReadonlyMap<string, SiteMemo> } {
  const { entry } = context;
  // Most of a round's plans change nothing.
  const isSame = ({ site, count }: SiteAllocation): boolean =>
    memos?.get(site)?.count === count && !memos.get(site)?.lack;
  if (
    memos &&
    operations.length === 0 &&
    outgoing.length === 0 &&
    context.whole.instances.every(isActive) &&
    all.every(isSame)
  )
    return { operations: [], memos };
  const causes = new Map<string, (operation: Operation) => CausedOperation>();
  const next = new Map<string, SiteMemo>();
  for (const own of all) {
    if (!entry) break;
    const view = { context, entry, own, all, outgoing, earlier: memos?.get(own.site) };
    const here = operations.filter((each) => siteOfOperation(each) === own.site);
    if (here.length > 0) causes.set(own.site, causesAt(view));
    next.set(own.site, memoOf(view, here));
  }
  const cause = `The ${entry ? 'site' : 'service'} was deleted.`;
  return {
    operations: operations.map(
      (each) => causes.get(siteOfOperation(each))?.(each) ?? { ...each, cause, isForCount: false },
    ),
    memos: next,
  };
}
