export interface DnsRecord {
  /** Relative to the zone, in lower case: "web", "blue.web". */
  name: string;
  /** IPv4 or IPv6. */
  address: string;
  /** This address's share of the answers, relative to the others of its name and family. */
  weight: number;
  site: string;
}

export interface DnsTable {
  serial: number;
  /** Every name that exists and is counted, even with no record. */
  names: string[];
  records: DnsRecord[];
}
