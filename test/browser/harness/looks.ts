/** Returns each text of the page whose contrast with its ground is below WCAG AA's 4.5 to 1. */
export function faintTexts(page) {
  return page.evaluate(() => {
    const pixel = new OffscreenCanvas(1, 1).getContext('2d', { willReadFrequently: true });
    /** Of the colours painted one over another. */
    function luminance(colours) {
      for (const colour of ['white', ...colours]) {
        pixel.fillStyle = colour;
        pixel.fillRect(0, 0, 1, 1);
      }
      const linear = (part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4);
      const [red, green, blue] = [...pixel.getImageData(0, 0, 1, 1).data].map((byte) => linear(byte / 255));
      return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
    }
    const grounds = (element) =>
      element ? [...grounds(element.parentElement), getComputedStyle(element).backgroundColor] : [];
    const hasText = (element) =>
      element.matches('select, textarea, input:not([type=checkbox])') ||
      [...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
    return [...document.body.querySelectorAll(':not(:disabled)')]
      .filter((element) => element.checkVisibility() && hasText(element))
      .flatMap((element) => {
        const under = grounds(element);
        const pair = [under, [...under, getComputedStyle(element).color]].map((each) => luminance(each) + 0.05);
        const contrast = Math.max(...pair) / Math.min(...pair);
        return contrast < 4.5 ? `${element.outerHTML.slice(0, 100)}: ${contrast.toFixed(2)}` : [];
      });
  });
}

/** Returns what reaches past the window's right edge, or past its card's. The frame hides both from `scrollWidth`. */
export function overflowing(page) {
  return page.evaluate(() => {
    const isClipped = ({ parentElement: parent }) =>
      !parent.matches('.et-panel') && (getComputedStyle(parent).overflowX === 'hidden' || isClipped(parent));
    return [...document.querySelectorAll('.et-panel *')]
      .filter((element) => {
        if (!element.checkVisibility() || isClipped(element)) return false;
        const card = element.parentElement.closest('.et-card')?.getBoundingClientRect();
        const text = document.createRange();
        text.selectNodeContents(element);
        const hasOwnText = element.children.length === 0 && getComputedStyle(element).overflowX === 'visible';
        const { right } = (hasOwnText && element.textContent ? text : element).getBoundingClientRect();
        return right > Math.min(card?.right ?? innerWidth, innerWidth) + 1;
      })
      .map(({ outerHTML }) => outerHTML.slice(0, 100));
  });
}
