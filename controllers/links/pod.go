package links

import (
	"net/http"
	"time"
)

// maxPodHeaders bounds the headers of a pod's answer.
const maxPodHeaders = 4 << 10

// PodClient asks pods over HTTP, by their addresses. It keeps no connection and follows no
// redirect: an address may pass to another pod, and a tenant chooses the image that answers.
func (p *Pool) PodClient(timeout time.Duration) *http.Client {
	return &http.Client{
		Transport:     &http.Transport{DialContext: p.dial, DisableKeepAlives: true, MaxResponseHeaderBytes: maxPodHeaders},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       timeout,
	}
}
