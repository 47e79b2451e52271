import { Ask, FixId, Location } from '../protocol';

/** What the panel needs from the page around it. A rejected promise carries a message for the user. */
export interface Host {
  ask: Ask;
  editor?: Editor;
}

export interface Editor {
  apply(fix: FixId, run: boolean): Promise<void>;
  undo(): void;
  trace(): Promise<void>;
  reveal(location: Location): Promise<void>;
  /** The fix of this report that is in the notebook now, and what came of it. */
  applied(): { fix: FixId; outcome: string } | null;
  /** Calls `listener` whenever `applied` changes, for as long as `owner` is in use. */
  watch(owner: HTMLElement, listener: () => void): void;
}
