/** Draws a report under its cell, with or without a kernel. */
import { INotebookTracker } from '@jupyterlab/notebook';
import { IRenderMime } from '@jupyterlab/rendermime';
import { Widget } from '@lumino/widgets';
import { MIME_TYPE, Report } from '../protocol';
import { Host } from '../view/host';
import { renderPanel } from '../view/panel';
import { journalOf } from './journal';

/** Ahead of the widget renderer, whose rank is -10. */
const RANK = -20;

const OUTSIDE_NOTEBOOKS: Host = { ask: () => Promise.reject(new Error('This works only in a notebook.')) };

class ReportOutput extends Widget implements IRenderMime.IRenderer {
  private data: unknown;
  private drawnInNotebook = false;

  constructor(private readonly tracker: INotebookTracker | null) {
    super();
    this.addClass('tscope-output');
  }

  renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    this.data = model.data[MIME_TYPE];
    this.draw();
    return Promise.resolve();
  }

  /** An output is rendered before it is attached, and only then can it tell which notebook it is in. */
  protected onAfterAttach(): void {
    if (this.data !== undefined && !this.drawnInNotebook) {
      this.draw();
    }
  }

  private draw(): void {
    const notebook = this.tracker?.find(candidate => candidate.node.contains(this.node));
    const report = this.data as Report;
    const vouch = (): void => {
      const cell = notebook?.content.widgets.find(candidate => candidate.node.contains(this.node));
      if (cell && cell.model.id !== report.cell_id) {
        throw new Error('This output was copied from another cell. Run this cell for a report of its own.');
      }
    };
    this.drawnInNotebook = Boolean(notebook);
    this.node.replaceChildren(
      renderPanel(this.data, notebook ? journalOf(notebook).hostFor(report, vouch) : OUTSIDE_NOTEBOOKS)
    );
  }
}

export function rendererFactory(tracker: INotebookTracker | null): IRenderMime.IRendererFactory {
  return { safe: true, mimeTypes: [MIME_TYPE], defaultRank: RANK, createRenderer: () => new ReportOutput(tracker) };
}
