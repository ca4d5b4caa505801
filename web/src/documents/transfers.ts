import { type Signal, signal } from "@preact/signals";
import type { OnProgress } from "../api/files";

export interface Transfer {
  name: string;
  percent: Signal<number>;
}

/** Files that are on their way to the server. */
export class Transfers {
  readonly active = signal<Transfer[]>([]);

  async track<Reply>(file: File, send: (file: File, onProgress: OnProgress) => Promise<Reply>) {
    const transfer = { name: file.name, percent: signal(0) };
    this.active.value = [...this.active.peek(), transfer];
    try {
      return await send(file, (percent) => {
        transfer.percent.value = percent;
      });
    } catch (error) {
      if (error instanceof Error) error.message = `${file.name}: ${error.message}`;
      throw error;
    } finally {
      this.active.value = this.active.peek().filter((other) => other !== transfer);
    }
  }
}
