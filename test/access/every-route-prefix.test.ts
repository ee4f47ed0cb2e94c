import { everyRouteSuite } from './every-route-suite.ts';

everyRouteSuite('/edge/admin', '/edge');
