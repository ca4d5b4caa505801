import { token } from "../api/http";
import type { Api, ServerEvent } from "../api/types";
import { onWake } from "../state/tabs";

/** API Gateway closes a socket after ten idle minutes, and many proxies after five. */
const PING_EVERY = 3 * 60_000;
/** How long opening, or the answer to a frame, may take before the socket counts as dead. */
const PATIENCE = 8_000;
const LONGEST_WAIT = 30_000;

interface Listener {
  receive(event: ServerEvent): void;
  changed(open: boolean): void;
}

/** A WebSocket that keeps itself alive, and opens itself again whenever it is lost. */
export class Socket {
  private socket?: WebSocket;
  private failures = 0;
  private timer = 0;
  private readonly stopWaking: () => void;

  constructor(
    private readonly path: string,
    private readonly listener: Listener,
  ) {
    this.stopWaking = onWake(() => {
      if (this.socket) this.send({ type: "ping" });
      else this.open();
    });
    this.open();
  }

  /** Says whether the frame went. Every frame that the page sends has an answer. */
  send(frame: Api["ClientFrame"]): boolean {
    if (this.socket?.readyState !== WebSocket.OPEN) return false;
    this.socket.send(JSON.stringify(frame));
    this.after(PATIENCE, () => this.lose());
    return true;
  }

  close() {
    this.stopWaking();
    clearTimeout(this.timer);
    this.release();
  }

  private open() {
    const url = new URL(this.path, location.origin.replace("http", "ws"));
    url.searchParams.set("token", token.peek() ?? "");
    this.socket = new WebSocket(url);
    this.after(PATIENCE, () => this.lose());
    let heard = false;
    this.socket.onclose = () => this.lose();
    // Some proxies let a socket open and pass nothing, so only a frame proves that it works.
    this.socket.onmessage = ({ data }) => {
      this.failures = 0;
      this.after(PING_EVERY, () => this.send({ type: "ping" }));
      if (!heard) this.listener.changed(true);
      heard = true;
      this.listener.receive(JSON.parse(data));
    };
  }

  private lose() {
    this.release();
    const wait = Math.min(500 * 2 ** this.failures++, LONGEST_WAIT);
    this.after(wait * (0.5 + Math.random() / 2), () => this.open());
    this.listener.changed(false);
  }

  private release() {
    if (this.socket) Object.assign(this.socket, { onclose: null, onmessage: null }).close();
    this.socket = undefined;
  }

  private after(wait: number, act: () => void) {
    clearTimeout(this.timer);
    this.timer = setTimeout(act, wait);
  }
}
