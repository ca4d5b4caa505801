import type { ComponentType } from "preact";
import { Failure } from "../api/http";
import { t } from "../i18n";
import { Loaded, useLoad } from "./Loaded";

/** A component whose script is fetched when it is first shown. */
export function lazy(fetchView: () => Promise<ComponentType>): ComponentType {
  let View: ComponentType | undefined;
  const load = async () => {
    View ??= await fetchView().catch(() => {
      throw new Failure(t().problems.unreachable);
    });
    return View;
  };
  // A browser remembers a failed import, and after an upgrade the old script is gone.
  const retry = () => location.reload();
  return () => {
    const { problem } = useLoad(load, []);
    return <Loaded loading={{ value: View, problem, retry }}>{(Shown) => <Shown />}</Loaded>;
  };
}
