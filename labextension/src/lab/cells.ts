/** Finding, changing and running a notebook's cells. Text that the user has changed is never overwritten. */
import { Cell, CodeCell } from '@jupyterlab/cells';
import { NotebookActions, NotebookPanel } from '@jupyterlab/notebook';
import { MIME_TYPE, PlannedCell } from '../protocol';

/** The kernel's id for a cell that ran before the extension was loaded. */
const KNOWN_BY_TEXT = 'text-';

export interface Change {
  id: string;
  from: string;
  to: string;
}

export function cellById(notebook: NotebookPanel, id: string): Cell | undefined {
  return notebook.content.widgets.find(cell => cell.model.id === id);
}

export function reportOf(cell: Cell): unknown {
  const outputs = cell instanceof CodeCell ? cell.model.outputs : null;
  const all = Array.from({ length: outputs?.length ?? 0 }, (_, position) => outputs?.get(position).data[MIME_TYPE]);
  return all.filter(Boolean).at(-1);
}

export function resolve(notebook: NotebookPanel, planned: PlannedCell[]): Change[] {
  return planned.map(({ id, before, after }) => {
    const alike = notebook.content.widgets.filter(
      cell => cell instanceof CodeCell && text(cell).trim() === before.trim()
    );
    const [only] = id.startsWith(KNOWN_BY_TEXT) && alike.length === 1 ? alike : [];
    const from = only ? text(only) : before;
    return { id: only?.model.id ?? id, from, to: after ?? from };
  });
}

/** All or nothing: every cell is compared before any is edited. */
export function rewrite(notebook: NotebookPanel, changes: Change[], what: string): void {
  const cells = changes.map(change => {
    const cell = cellById(notebook, change.id);
    if (!(cell instanceof CodeCell)) {
      throw new Error(`A cell that this ${what} needs is no longer in the notebook. Nothing was changed.`);
    }
    const name = cell.model.executionCount ? `Cell ${cell.model.executionCount}` : 'A cell';
    if (text(cell) !== change.from) {
      throw new Error(`${name} has been edited since, so this ${what} no longer fits. Nothing was changed.`);
    }
    if (change.from !== change.to && (cell.readOnly || cell.model.getMetadata('editable') === false)) {
      throw new Error(`${name} is read-only. Nothing was changed.`);
    }
    return { ...change, shared: cell.model.sharedModel };
  });
  for (const { shared, to } of cells.filter(cell => cell.from !== cell.to)) {
    // Makes the edit one step of the editor's own undo history.
    const history = (shared as { undoManager?: { stopCapturing(): void } | null }).undoManager;
    history?.stopCapturing();
    shared.setSource(to);
    history?.stopCapturing();
  }
}

/** One at a time, stopping at the first that fails or is gone. */
export async function run(notebook: NotebookPanel, changes: Change[]): Promise<boolean> {
  for (const { id, to } of changes) {
    const cell = cellById(notebook, id);
    if (
      !cell ||
      text(cell) !== to ||
      !(await NotebookActions.runCells(notebook.content, [cell], notebook.sessionContext))
    ) {
      return false;
    }
  }
  return true;
}

function text(cell: Cell): string {
  return cell.model.sharedModel.getSource();
}
