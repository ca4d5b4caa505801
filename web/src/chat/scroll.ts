import { useSignal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";

/** Pixels from the end that still count as being there. */
const SLACK = 32;

/** Keeps a scroller at its end as its content grows, for as long as the reader leaves it there. */
export function useFollowing() {
  const scroller = useRef<HTMLElement>(null);
  const following = useSignal(true);
  const lastTop = useRef(0);
  const toEnd = () => {
    const box = scroller.current;
    following.value = true;
    if (!box) return;
    box.scrollTop = box.scrollHeight;
    lastTop.current = box.scrollTop;
  };
  // Growth also moves the end away, so only a move upwards counts as leaving.
  const onScroll = () => {
    if (!scroller.current) return;
    const { scrollTop, scrollHeight, clientHeight } = scroller.current;
    const left = scrollHeight - scrollTop - clientHeight;
    if (scrollTop < lastTop.current && left > 1) following.value = false;
    else if (left < SLACK) following.value = true;
    lastTop.current = scrollTop;
  };
  useLayoutEffect(() => {
    const box = scroller.current;
    if (!box?.firstElementChild) return;
    const sizes = new ResizeObserver(() => (following.peek() ? toEnd() : onScroll()));
    // Following the end would push what was just unfolded out of sight.
    box.onclick = ({ target }) => {
      if ((target as Element).closest("[aria-expanded]")) following.value = false;
    };
    sizes.observe(box);
    sizes.observe(box.firstElementChild);
    return () => sizes.disconnect();
  }, []);
  return { scroller, following, toEnd, onScroll };
}

/** Holds the first message still while `grow` puts others above it. Not every browser does. */
export async function keepingPlace(scroller: HTMLElement, grow: () => Promise<void>) {
  const anchor = scroller.querySelector("article");
  const offset = () => (anchor?.offsetTop ?? 0) - scroller.scrollTop;
  let before = offset();
  const note = () => {
    before = offset();
  };
  scroller.addEventListener("scroll", note);
  await grow().finally(() => scroller.removeEventListener("scroll", note));
  await new Promise(requestAnimationFrame);
  if (anchor?.isConnected) scroller.scrollTop += offset() - before;
}
