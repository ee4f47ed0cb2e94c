const HIDDEN = '$1[secret]';
const SHAPES = [
  /(:\/\/[^\s/:@]*:)[^\s/]+(?=@)/g,
  // Eight letters in a row may be a word, as in "Basic authentication", so it takes more than small letters.
  /(\b(?:Bearer|Basic) )(?![A-Z]?[a-z]+(?![\w~+/=-]))[\w.~+/=-]{8,}/g,
  /([?&](?:access_token|api_key|token|password)=)[^\s&"']+/gi,
];

/** For text that others wrote: a node's error may quote the URL or the header of a request that failed. */
export function hideCredentials(text: string): string {
  return SHAPES.reduce((hidden, shape) => hidden.replace(shape, HIDDEN), text);
}
