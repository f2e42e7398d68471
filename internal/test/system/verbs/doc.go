// Package verbs tests the verbs lane on Soft-RoCE, under a guest kernel.
package verbs
