import type { ComponentChildren } from "preact";
import { Brand } from "./Brand";

/** The frame of a page that has no user, because it is starting or because its user has left. */
export function Gate({ children }: { children: ComponentChildren }) {
  return (
    <main class="gate">
      <h1>
        <Brand />
      </h1>
      {children}
    </main>
  );
}
