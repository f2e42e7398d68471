// Package doctor tests gompi doctor on emulated hosts whose links are made slow or
// lossy. Its tests have the build tag system.
package doctor
