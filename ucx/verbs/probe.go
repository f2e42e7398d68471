package verbs

import (
	"errors"
	"fmt"
	"time"
)

// Probe implements optional.Prober, by datagrams on the rail that messages would take.
func (a *adapter) Probe(address []byte) error {
	remote, _ := decodeAddress(address) // a peer without the lane has no ports
	pairs := pairPorts(a.gids(), remote)
	if len(pairs) == 0 {
		return nil
	}
	p, to := a.ports[pairs[0].local], &remote[pairs[0].remote]
	// Nothing is lost by giving up, so this waits less long than a connection does.
	limit := a.failureTimeout / 4
	var err error
	for waited, pause := time.Duration(0), firstPause; !a.ponged; pause = min(2*pause, longestPause) {
		if waited >= limit {
			return errors.Join(fmt.Errorf("%s (%v) got no answer from %v in %v", p.config.Name(), &p.address, to, limit), err)
		}
		sent := time.Now()
		err = a.sendDatagram(p, to, datagram{Kind: ping})
		a.AnswerWhile(func() bool { return !a.ponged && time.Since(sent) < pause })
		waited += min(time.Since(sent), 2*longestPause) // a time in which this process was stopped does not count
	}
	return nil
}

// AnswerWhile implements optional.Prober.
func (a *adapter) AnswerWhile(waiting func() bool) {
	for moved := a.Poll(); waiting(); moved = a.Poll() {
		if !moved {
			time.Sleep(pollPause)
		}
	}
}

func (a *adapter) receiveProbe(p *port, d *datagram) {
	switch d.Kind {
	case ping:
		_ = a.sendDatagram(p, &d.Port, datagram{Kind: pong}) // the ping will be repeated
	case pong:
		a.ponged = true
	default:
	}
}
