import type { ComponentChildren } from "preact";

interface Props {
  title: string;
  hint?: string;
  children: ComponentChildren;
}

export function Card({ title, hint, children }: Props) {
  return (
    <section class="card">
      <h2>
        <bdi>{title}</bdi>
      </h2>
      {hint && <p class="quiet">{hint}</p>}
      {children}
    </section>
  );
}
