import { useEffect, useState } from "preact/hooks";

const TYPING_PAUSE = 250;

/** `text` as it was when typing last paused, trimmed. */
export function useSettled(text: string): string {
  const [settled, setSettled] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(text), TYPING_PAUSE);
    return () => clearTimeout(timer);
  }, [text]);
  return settled.trim();
}
