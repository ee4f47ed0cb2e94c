import { everyRouteSuite } from './every-route-suite.ts';

everyRouteSuite('', '');
