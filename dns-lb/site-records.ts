import { type DnsPatch, type DnsRecord, type DnsSite, entriesOf, type TableEntry } from './table.ts';

/** The patch as the clients of each site are to see it. */
export function patchesBySite(patch: DnsPatch, sites: readonly DnsSite[]): Map<string, DnsPatch> {
  const entries = [...entriesOf(patch).values()];
  const split = entries.map((entry) => ({
    ...entry,
    bySite: Map.groupBy(
      entry.records.filter(({ weight }) => weight > 0),
      ({ site }) => site,
    ),
  }));
  return new Map(
    sites.map((site) => {
      const records = split.flatMap(({ bySite, spills }) => recordsFor(site, bySite, spills));
      return [site.name, { ...patch, records }];
    }),
  );
}

function recordsFor(site: DnsSite, bySite: Map<string, DnsRecord[]>, spills: TableEntry['spills']): DnsRecord[] {
  const shares = spills.find((spill) => spill.site === site.name)?.shares ?? {};
  const shared = Object.entries(shares).flatMap(([server, share]) => {
    const records = bySite.get(server) ?? [];
    const total = records.reduce((sum, { weight }) => sum + weight, 0);
    return records.map((record) => ({ ...record, weight: (share * record.weight) / total }));
  });
  if (shared.length > 0) return shared;
  const nearest = [site.name, ...site.fallback].find((name) => bySite.has(name));
  return nearest === undefined ? [...bySite.values()].flat() : (bySite.get(nearest) ?? []);
}
