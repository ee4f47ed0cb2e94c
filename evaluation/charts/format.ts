const WHOLE = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });
const THREE_DIGITS = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 });
const SIX_DIGITS = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 6 });
const COMPACT = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 });

/** Keeps at least three digits, so that a small amount never reads as zero. */
export function formatNumber(value: number): string {
  return (value >= 100 ? WHOLE : THREE_DIGITS).format(value);
}

/** Keeps enough digits to tell close ticks apart, and shortens 250,000 to 250K. Adding 0 turns -0 into 0. */
export function formatTick(value: number): string {
  return (Math.abs(value) >= 1e5 ? COMPACT : SIX_DIGITS).format(value + 0);
}

export function formatShare(share: number): string {
  return `${formatNumber(share * 100)}%`;
}

/** All times are given in UTC, so that a report is the same wherever it is made. */
export function isoTime(unixMs: number): string {
  return new Date(unixMs).toISOString().replace('.000Z', 'Z');
}

/** Returns the time to the minute, as in "2025-03-01 14:30". */
export function formatTime(unixMs: number): string {
  return isoTime(unixMs).slice(0, 16).replace('T', ' ');
}

export function formatDuration(seconds: number): string {
  const minutes = Math.round(seconds / 60);
  if (seconds < 100) return `${Math.round(seconds)} s`;
  return minutes < 100 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}
