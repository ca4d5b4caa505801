const MARGIN = 8;

/** Puts a floating box under its anchor, or over it where there is no room, and on the screen. */
export function placeBeside(box: HTMLElement, anchor: Element) {
  const { left, width, top, bottom } = anchor.getBoundingClientRect();
  const { offsetWidth, offsetHeight } = box;
  const x = Math.min(left + (width - offsetWidth) / 2, innerWidth - offsetWidth - MARGIN);
  const fitsBelow = bottom + offsetHeight + 2 * MARGIN < innerHeight;
  const y = fitsBelow ? bottom + MARGIN : top - offsetHeight - MARGIN;
  box.style.left = `${Math.max(MARGIN, x)}px`;
  box.style.top = `${Math.max(MARGIN, y)}px`;
}
