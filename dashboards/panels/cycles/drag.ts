import { useRef, useState } from 'preact/hooks';

const LEAST_PIXELS = 6;

/** Two shares of an element's width, the smaller first. */
type Stretch = [number, number];
type Pointing = Pick<PointerEvent, 'clientX' | 'pointerType' | 'button' | 'buttons'> & { currentTarget: HTMLElement };

export interface Drag {
  stretch?: Stretch;
  handlers: Record<'onPointerDown' | 'onPointerMove' | 'onPointerUp' | 'onPointerLeave', (event: Pointing) => void>;
}

/** Marks a stretch of an element with the mouse. A finger scrolls instead. */
export function useDrag(onEnd: (stretch: Stretch) => void): Drag {
  const start = useRef<number | undefined>(undefined);
  const [stretch, setStretch] = useState<Stretch>();
  function stretchTo({ clientX, currentTarget }: Pointing): Stretch | undefined {
    if (start.current === undefined || Math.abs(clientX - start.current) < LEAST_PIXELS) return undefined;
    const { left, width } = currentTarget.getBoundingClientRect();
    const share = (x: number): number => Math.min(Math.max((x - left) / width, 0), 1);
    return [share(Math.min(start.current, clientX)), share(Math.max(start.current, clientX))];
  }
  function end(event: Pointing): void {
    const marked = stretchTo(event);
    start.current = undefined;
    setStretch(undefined);
    if (marked) onEnd(marked);
  }
  return {
    stretch,
    handlers: {
      onPointerDown({ clientX, pointerType, button }): void {
        if (pointerType === 'mouse' && button === 0) start.current = clientX;
      },
      onPointerMove: (event) => setStretch(stretchTo(event)),
      onPointerUp: end,
      onPointerLeave: end,
    },
  };
}
