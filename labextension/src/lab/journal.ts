/** What tensorscope remembers of one open notebook: its latest reports, and the fixes that can be undone. */
import { Cell } from '@jupyterlab/cells';
import { NotebookPanel } from '@jupyterlab/notebook';
import { Ask, FixId, isReport, Location, Report } from '../protocol';
import { Host } from '../view/host';
import { cellById, Change, reportOf, resolve, rewrite, run } from './cells';
import { linkTo, NO_KERNEL } from './kernel';
import { removeUnderline, select, underline } from './underline';

const KEPT_REPORTS = 10;

interface Applied {
  report: Report;
  fix: FixId;
  changes: Change[];
  outcome: string;
}

const journals = new WeakMap<NotebookPanel, Journal>();

export function journalOf(notebook: NotebookPanel): Journal {
  const journal = journals.get(notebook) ?? new Journal(notebook);
  journals.set(notebook, journal);
  return journal;
}

export class Journal {
  /** Newest first. */
  reports: Report[] = [];
  onApplied: (outcome: string) => void = () => undefined;
  private readonly undoable: Applied[] = [];
  private readonly listeners = new WeakMap<HTMLElement, () => void>();
  private watchers: WeakRef<HTMLElement>[] = [];
  private underlined: { cell: Cell; until: Cell }[] = [];

  constructor(readonly notebook: NotebookPanel) {}

  get canUndo(): boolean {
    return this.undoable.length > 0;
  }

  readSavedReports(): void {
    if (!this.reports.length) {
      this.reports = this.notebook.content.widgets.map(reportOf).filter(isReport).reverse().slice(0, KEPT_REPORTS);
    }
  }

  /** Takes note of a cell that has run, and returns its report if that is new. */
  noteRun(cell: Cell): Report | null {
    const report = reportOf(cell);
    if (isReport(report) && this.reports.some(known => known.id === report.id)) {
      return null;
    }
    this.underlined.filter(({ until }) => until === cell).forEach(entry => removeUnderline(entry.cell));
    this.underlined = this.underlined.filter(({ until }) => until !== cell);
    if (!isReport(report)) {
      return null;
    }
    this.reports = [report, ...this.reports].slice(0, KEPT_REPORTS);
    const { location, excerpt } = report.findings[0] ?? report;
    const failing = location?.cell_id ? cellById(this.notebook, location.cell_id) : undefined;
    if (failing && location && excerpt) {
      this.underlined.push({ cell: failing, until: cell });
      void underline(failing, location, excerpt.focus);
    }
    return report;
  }

  /** `vouch` runs before anything is edited, and throws if the view that asks is a stray copy. */
  hostFor(report: Report, vouch: () => void = () => undefined): Required<Host> {
    const ask = this.asker(report);
    return {
      ask,
      editor: {
        apply: async (fix, andRun) => {
          vouch();
          await this.apply(report, fix, andRun);
        },
        trace: async () => {
          vouch();
          const changes = resolve(this.notebook, (await ask('trace', {})).cells);
          rewrite(this.notebook, changes, 'trace');
          await run(this.notebook, changes);
        },
        undo: () => this.undo(report),
        reveal: location => this.reveal(location),
        applied: () => this.appliedFrom(report) ?? null,
        watch: (owner, listener) => {
          this.listeners.set(owner, listener);
          this.watchers = [...this.watchers.filter(watcher => watcher.deref()), new WeakRef(owner)];
        }
      }
    };
  }

  async apply(report: Report, fix: FixId, andRun: boolean): Promise<void> {
    const changes = resolve(this.notebook, (await this.asker(report)('fix', fix)).cells);
    if (this.appliedFrom(report)) {
      throw new Error('A fix from this report is already applied. Undo it first.');
    }
    rewrite(this.notebook, changes, 'fix');
    const applied = { report, fix, changes, outcome: andRun ? 'Applied. Running…' : 'Applied, and not yet run.' };
    this.undoable.push(applied);
    this.notify();
    if (andRun) {
      const succeeded = await run(this.notebook, changes);
      applied.outcome = succeeded ? 'Applied, and it ran without an error.' : 'Applied, but the run did not finish.';
      this.notify();
    }
    this.onApplied(applied.outcome);
  }

  /** The fix from `report`, or else the latest one. */
  undo(report?: Report): void {
    const applied = report ? this.appliedFrom(report) : this.undoable.at(-1);
    if (applied) {
      const edits = applied.changes.filter(({ from, to }) => from !== to);
      rewrite(
        this.notebook,
        edits.map(({ id, from, to }) => ({ id, from: to, to: from })),
        'undo'
      );
      this.undoable.splice(this.undoable.indexOf(applied), 1);
      this.notify();
    }
  }

  private appliedFrom(report: Report): Applied | undefined {
    return this.undoable.find(applied => applied.report.id === report.id);
  }

  private asker(report: Report): Ask {
    return (action, details) => {
      const kernel = this.notebook.sessionContext.session?.kernel;
      return kernel
        ? linkTo(kernel).request({ ...details, action, report: report.id })
        : Promise.reject(new Error(NO_KERNEL));
    };
  }

  private async reveal(location: Location): Promise<void> {
    const cell = cellById(this.notebook, location.cell_id ?? '');
    if (!cell) {
      throw new Error('That cell is no longer in the notebook.');
    }
    const { content } = this.notebook;
    content.deselectAll();
    content.activeCellIndex = content.widgets.indexOf(cell);
    await content.scrollToCell(cell);
    await cell.ready;
    select(cell, location);
  }

  private notify(): void {
    for (const watcher of this.watchers) {
      const owner = watcher.deref();
      if (owner) {
        this.listeners.get(owner)?.();
      }
    }
  }
}
