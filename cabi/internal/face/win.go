package face

type win struct{ object }

func (w *win) attribute(int) (address, bool) { return 0, false }
func (l *Library) win(h handle) (*win, error) {
	return nil, fail(mpiErrWin, "the window is %s", describe(h))
}
