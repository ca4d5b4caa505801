import type { ComponentChildren } from "preact";

interface Props {
  title: string;
  introduction?: string;
  action?: ComponentChildren;
  children?: ComponentChildren;
}

/** The frame of every screen but the chat. */
export function Page({ title, introduction, action, children }: Props) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <section class="scroller" tabIndex={0} aria-label={title}>
      <div class="page column">
        <header>
          <h1>{title}</h1>
          {action}
          {introduction && <p class="quiet">{introduction}</p>}
        </header>
        {children}
      </div>
    </section>
  );
}
