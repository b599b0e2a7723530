//! The kinds of bound that a setting can have.

use std::fmt::Display;

use super::file::Only;

/// The settings that went beyond their bounds, each as its key and its value.
#[derive(Default)]
pub(super) struct Excess {
    pub settings: Vec<String>,
}

impl Excess {
    /// Returns `is_allowed`, and records the setting as excess if it is false.
    pub(super) fn keep_if(&mut self, is_allowed: bool, key: &str, value: impl Display) -> bool {
        if !is_allowed {
            self.settings.push(format!("{key} {value}"));
        }
        is_allowed
    }

    /// Keeps the entries of a list that fit some entry of the bound.
    pub(super) fn only<T: Display, B>(
        &mut self,
        key: &str,
        list: &mut Vec<T>,
        bound: &Only<B>,
        fits: impl Fn(&T, &B) -> bool,
    ) {
        let Some(bound) = bound else { return };
        list.retain(|entry| self.keep_if(bound.iter().any(|bound| fits(entry, bound)), key, entry));
    }

    /// Lowers a value to the bound.
    pub(super) fn at_most<T: Display + Ord + Copy>(
        &mut self,
        key: &str,
        value: &mut Option<T>,
        most: Option<T>,
    ) {
        if let (Some(asked), Some(most)) = (*value, most)
            && !self.keep_if(asked <= most, key, asked)
        {
            *value = Some(most);
        }
    }

    /// Drops any value but the bound's own.
    pub(super) fn fixed<T: Display + PartialEq>(
        &mut self,
        key: &str,
        value: &mut Option<T>,
        bound: Option<&T>,
    ) {
        if let (Some(asked), Some(bound)) = (&*value, bound)
            && !self.keep_if(asked == bound, key, asked)
        {
            *value = None;
        }
    }

    /// Keeps a feature off if the bound is `false`.
    pub(super) fn forbiddable(&mut self, key: &str, value: &mut Option<bool>, bound: Option<bool>) {
        self.fixed(key, value, bound.filter(|is_on| !is_on).as_ref());
    }

    /// Keeps a protection on if the bound is `true`.
    pub(super) fn requirable(&mut self, key: &str, value: &mut Option<bool>, bound: Option<bool>) {
        self.fixed(key, value, bound.filter(|is_on| *is_on).as_ref());
    }
}
