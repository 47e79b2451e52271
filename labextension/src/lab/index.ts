/** The JupyterLab and Notebook 7 plugin. */
import { JupyterFrontEnd, JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette, Notification } from '@jupyterlab/apputils';
import { INotebookTracker, Notebook, NotebookActions, NotebookPanel } from '@jupyterlab/notebook';
import { IRenderMimeRegistry } from '@jupyterlab/rendermime';
import { ISettingRegistry } from '@jupyterlab/settingregistry';
import { addCommands, reportingProblems } from './commands';
import { journalOf } from './journal';
import { linkTo } from './kernel';
import { rendererFactory } from './renderer';
import { Sidebar } from './sidebar';

const PLUGIN_ID = 'jupyter-tensorscope:plugin';

async function activate(
  app: JupyterFrontEnd,
  renderers: IRenderMimeRegistry,
  tracker: INotebookTracker | null,
  registry: ISettingRegistry | null,
  palette: ICommandPalette | null
): Promise<void> {
  const factory = rendererFactory(tracker);
  renderers.addFactory(factory);
  if (!tracker) {
    return;
  }
  const sidebar = new Sidebar();
  app.shell.add(sidebar, 'right', { rank: 900 });
  addCommands(app, palette, sidebar);

  let settings: ISettingRegistry.ISettings | undefined = undefined;
  const isOn = (name: 'popup' | 'autoload'): boolean => settings?.composite[name] !== false;
  const panelOf = (content: Notebook): NotebookPanel | undefined => tracker.find(panel => panel.content === content);
  const followActive = (): void => {
    const journal = tracker.currentWidget && journalOf(tracker.currentWidget);
    journal?.readSavedReports();
    sidebar.follow(journal);
  };

  tracker.currentChanged.connect(followActive);
  tracker.widgetAdded.connect((_, notebook) => {
    const journal = journalOf(notebook);
    void notebook.context.ready.then(() => tracker.currentWidget === notebook && followActive());
    // Running the cell clears its report, and the Undo button with it.
    journal.onApplied = outcome => {
      if (!sidebar.isVisible) {
        const undo = { label: 'Undo', callback: () => void reportingProblems(() => journal.undo()) };
        Notification.info(outcome, { autoClose: 10_000, actions: [undo] });
      }
    };
  });

  // Later signals lose the race with Run All.
  NotebookActions.executionScheduled.connect((_, { notebook }) => {
    const kernel = panelOf(notebook)?.sessionContext.session?.kernel;
    const language = kernel && app.serviceManager.kernelspecs.specs?.kernelspecs[kernel.name]?.language;
    if (kernel && language?.toLowerCase().startsWith('python')) {
      linkTo(kernel).greet(isOn('autoload'));
    }
  });

  // Unlike the renderer, this does not fire when a notebook is opened or a cell is moved.
  NotebookActions.executed.connect((_, { notebook, cell }) => {
    const panel = panelOf(notebook);
    const report = panel && journalOf(panel).noteRun(cell);
    if (report && panel === tracker.currentWidget) {
      followActive();
      if (report.kind === 'error' && isOn('popup') && !sidebar.dismissed && !sidebar.isVisible) {
        app.shell.activateById(sidebar.id);
      }
    }
  });

  settings = await registry?.load(PLUGIN_ID).catch(() => undefined);
}

const plugin: JupyterFrontEndPlugin<void> = {
  id: PLUGIN_ID,
  description: 'Explains tensor errors, and applies checked fixes.',
  autoStart: true,
  requires: [IRenderMimeRegistry],
  optional: [INotebookTracker, ISettingRegistry, ICommandPalette],
  activate
};

export default plugin;
