/** The side panel: the latest report of the active notebook, and a short history. */
import { LabIcon } from '@jupyterlab/ui-components';
import { Widget } from '@lumino/widgets';
import { Report } from '../protocol';
import { element, withAttributes } from '../view/dom';
import { renderPanel } from '../view/panel';
import { Journal } from './journal';

const icon = new LabIcon({
  name: 'tensorscope:icon',
  svgstr:
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" width="16"><path class="jp-icon3" fill="#616161" ' +
    'fill-rule="evenodd" d="M3 3h5v5H3zm6.5 0h5v5h-5zM16 3h5v5h-5zM3 9.5h5v5H3zM3 16h5v5H3zm11.5-6.5a5 5 0 1 0 2.7 9.2' +
    'l3.1 3.1 1.5-1.5-3.1-3.1a5 5 0 0 0-4.2-7.7zm0 2a3 3 0 1 1 0 6 3 3 0 0 1 0-6z"/></svg>'
});

export class Sidebar extends Widget {
  /** True from when the user closes the panel until they open it again. */
  dismissed = false;
  journal: Journal | null = null;
  report: Report | null = null;

  constructor() {
    super();
    this.id = 'tensorscope-panel';
    this.title.icon = icon;
    this.title.caption = 'tensorscope';
    this.addClass('tscope-sidebar');
    withAttributes(this.node, { role: 'region', 'aria-label': 'tensorscope' });
    this.follow(null);
  }

  follow(journal: Journal | null, report = journal?.reports[0]): void {
    this.journal = journal;
    this.report = report ?? null;
    if (!journal || !report) {
      const hint = 'When a cell of this notebook fails on a tensor, its cause and fix appear here.';
      this.node.replaceChildren(element('p', 'empty', journal ? hint : 'Open a notebook to see its tensor reports.'));
      return;
    }
    const history = journal.reports.length > 1 ? [this.history(journal, report)] : [];
    this.node.replaceChildren(...history, renderPanel(report, journal.hostFor(report)));
    this.node.scrollTop = 0;
  }

  protected onAfterShow(): void {
    this.dismissed = false;
  }

  protected onBeforeHide(): void {
    this.dismissed = this.isVisible;
  }

  private history(journal: Journal, shown: Report): HTMLElement {
    const reports = [...journal.reports];
    const titles = reports.map(report => String(report.findings[0]?.headline ?? report.title).replaceAll('`', ''));
    const select = element(
      'select',
      'history',
      ...titles.map((title, age) => element('option', '', `${age ? 'Earlier' : 'Latest'}: ${title}`))
    );
    select.selectedIndex = reports.indexOf(shown);
    select.addEventListener('change', () => {
      this.follow(journal, reports[select.selectedIndex]);
      this.node.querySelector('select')?.focus();
    });
    return withAttributes(select, { 'aria-label': 'Reports of this notebook' });
  }
}
