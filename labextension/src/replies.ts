/** Matches the kernel's replies to requests, over a comm or a widget. */
export class Replies {
  private readonly waiting = new Map<string, { resolve(result: unknown): void; reject(error: Error): void }>();
  // Several views can listen to one widget, so a counter alone would not be unique.
  private readonly prefix = Math.random().toString(36).slice(2);
  private count = 0;

  expect<T>(send: (id: string) => void): { id: string; reply: Promise<T> } {
    const id = `${this.prefix}-${this.count++}`;
    const reply = new Promise<T>((resolve, reject) => {
      this.waiting.set(id, { resolve, reject });
      send(id);
    });
    return { id, reply };
  }

  receive(data: unknown): void {
    const { id, result, error } = data as { id: string; result?: unknown; error?: string };
    if (error === undefined) {
      this.waiting.get(id)?.resolve(result);
      this.waiting.delete(id);
    } else {
      this.refuse(id, error);
    }
  }

  refuse(id: string, reason: string): void {
    this.waiting.get(id)?.reject(new Error(reason));
    this.waiting.delete(id);
  }

  refuseAll(reason: string): void {
    [...this.waiting.keys()].forEach(id => this.refuse(id, reason));
  }
}
