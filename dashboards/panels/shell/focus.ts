// A browser drops the focus when its element is removed, moved or disabled, and the keyboard then starts again from
// the top of the page. Refreshes do all three, so the focus is looked after here, for every panel.

interface Place {
  /** Undefined if only the ID is known. */
  element?: HTMLElement;
  /** An element that comes with this ID takes the other's place. */
  id: string;
  /** What it was in, innermost first. */
  containers: HTMLElement[];
}

let wanted: Place | undefined;
/** The container that holds the focus until the wanted element is back. */
let shelter: HTMLElement | undefined;

function containersOf({ parentElement: parent }: HTMLElement): HTMLElement[] {
  return parent?.closest('.et-panel') ? [parent, ...containersOf(parent)] : [];
}

function remember({ target }: Event): void {
  if (!(target instanceof HTMLElement) || target === shelter || target === document.body) return;
  shelter?.removeAttribute('tabindex');
  shelter = undefined;
  wanted = { element: target, id: target.id, containers: containersOf(target) };
}

function restore(): void {
  const active = document.activeElement;
  const isDropped = active === document.body || active === shelter || active?.matches(':disabled');
  if (!wanted || (wanted.element && !isDropped)) return;
  const { element, id, containers } = wanted;
  const heir = element?.isConnected ? element : document.getElementById(id);
  if (heir && !heir.matches(':disabled')) {
    heir.focus({ preventScroll: element !== undefined });
    return;
  }
  const container = containers.find(({ isConnected }) => isConnected);
  if (!isDropped || !container || container === active) return;
  shelter?.removeAttribute('tabindex');
  shelter = container.hasAttribute('tabindex') ? undefined : container;
  shelter?.setAttribute('tabindex', '-1');
  container.focus({ preventScroll: true });
}

/** Names the element that gets the focus after the next drawing, or as soon as it is there. */
export function focusNext(id: string): void {
  wanted = { id, containers: wanted?.containers ?? [] };
}

export function keepFocus(): void {
  document.addEventListener('focusin', remember);
  // A click on nothing, or Tab past the last control, gives the focus up on purpose.
  document.addEventListener('pointerdown', () => {
    wanted = undefined;
  });
  document.addEventListener('keydown', (event) => {
    if (event.key === 'Tab') wanted = undefined;
    // Tab within a field for a time moves no focus, so the next key says where it is.
    else if (!wanted) remember(event);
  });
  new MutationObserver(restore).observe(document.body, {
    subtree: true,
    childList: true,
    attributeFilter: ['disabled'],
  });
}
