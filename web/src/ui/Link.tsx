import type { ComponentChildren } from "preact";
import { navigate, path } from "../state/route";

interface Props {
  to: string;
  class?: string;
  children: ComponentChildren;
}

export function Link({ to, ...rest }: Props) {
  const follow = (event: MouseEvent) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(to);
  };
  return (
    <a href={to} aria-current={path.value === to ? "page" : undefined} onClick={follow} {...rest} />
  );
}
