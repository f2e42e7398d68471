package core

import "fmt"

// listener is a job as its launcher sees it.
type listener Job

func (l *listener) Answer(topic string, _ []byte) ([]byte, error) {
	return nil, fmt.Errorf("no answer on the topic %q", topic)
}
