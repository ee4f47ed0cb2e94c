const WHOLE = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 });
const THREE_DIGITS = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 });

/** Three digits at least, so that a small amount never reads as none. */
export function formatNumber(value: number): string {
  return (value >= 100 ? WHOLE : THREE_DIGITS).format(value);
}

/** For axes: 12.5K. */
export function formatShort(value: number): string {
  return SHORT.format(value);
}

export function formatShare(share: number): string {
  return `${THREE_DIGITS.format(share * 100)}%`;
}

export function formatTime(time: number): string {
  return new Date(time).toISOString().slice(0, 16).replace('T', ' ');
}
