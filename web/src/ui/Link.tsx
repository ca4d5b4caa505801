import type { ComponentChildren } from "preact";
import { navigate, path } from "../state/route";

interface Props {
  to: string;
  class?: string;
  /** Whether it leads to what is shown, where the address alone does not say. */
  current?: boolean;
  children: ComponentChildren;
}

export function Link({ to, current = path.value === to, ...rest }: Props) {
  const follow = (event: MouseEvent) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(to);
  };
  return <a href={to} aria-current={current ? "page" : undefined} onClick={follow} {...rest} />;
}
