export interface Size {
  services: number;
  hosts: number;
  /** The instances that each service's demand asks for, on average. */
  each: number;
  /** DNS queries a second. */
  queries?: number;
}

export function nameOf({ services, hosts, each, queries }: Size): string {
  const fleet = `${services} services of ${each} on ${hosts} hosts`;
  return queries ? `${fleet}, at ${queries} queries a second` : fleet;
}
