/** By reason, the names of what is not timed. */
export type LeftOut = Record<string, readonly string[]>;

/** Throws unless each of `all` is either timed or left out with a reason. */
export function checkCovered(all: readonly string[], timed: readonly string[], leftOut: LeftOut): void {
  const listed = [...new Set(timed), ...Object.values(leftOut).flat()];
  const forgotten = all.filter((name) => !listed.includes(name));
  if (forgotten.length > 0) throw new Error(`Time ${forgotten.join(', ')}, or give a reason for leaving it out.`);
  const surplus = listed.filter((name, at) => !all.includes(name) || listed.indexOf(name) !== at);
  if (surplus.length > 0) throw new Error(`${surplus.join(', ')} does not exist, or is listed twice.`);
}

export function leftOutText(leftOut: LeftOut): string[] {
  return Object.entries(leftOut).map(([reason, names]) => `Not timed, since ${reason}: ${names.join(', ')}.`);
}
