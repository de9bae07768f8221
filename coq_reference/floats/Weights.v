(** * Votes with weights: a class that truly leads is among those compared exactly *)

From KNN.floats Require Export Folds.

(** The true weights are at most 1, and the engine's doubles are near them. *)
Definition NearWeights (true computed : nat -> R) : Prop := forall i,
  0 <= true i <= 1 /\ 0 <= computed i /\ Holds Double (computed i) /\
  Rabs (computed i - true i) <= two (-49) + two (-52).

Lemma weight_sum_near true computed voters K s :
  NearWeights true computed -> dim voters <= K <= two 40 -> Folds Double Sum computed voters s ->
  Rabs (s - sum true voters) <= K * (1.1 * K + 18) * ROUNDOFF.
Proof.
  intros Hnear HK Hs. pose proof (dim_nonneg voters).
  apply folds_close in Hs; [| apply Hnear | intros i; apply holds_multiple, Hnear].
  apply (close_weaken _ (K * ROUNDOFF)) in Hs as (? & ? & ? & ?); [| constants; lra].
  assert (Hall : forall i, computed i <= true i + 18 * ROUNDOFF /\
                           true i <= computed i + 18 * ROUNDOFF /\ computed i <= 1.01).
  { intros i. destruct (Hnear i) as (? & _ & _ & ?%Rabs_le_inv). constants. lra. }
  assert (Hhigh : forall i, In i voters -> computed i <= true i + 18 * ROUNDOFF) by (intros; apply Hall).
  assert (Hlow : forall i, In i voters -> true i <= computed i + 18 * ROUNDOFF) by (intros; apply Hall).
  sum_up Hhigh voters. sum_up Hlow voters.
  assert (sum computed voters <= dim voters * 1.01) by (apply total_le_const; [lra | apply Hall]).
  clear Hall. constants. assert (s <= 1.1 * K) by nra. apply Rabs_le. nra.
Qed.

(** If one class truly has no fewer votes than another, its rounded sum is within
    [weight_sum_error] of the other's, or above it. *)
Theorem weight_sum_sound : forall true computed leader rival K s most,
  NearWeights true computed -> dim leader <= K -> dim rival <= K -> 1 <= K <= two 40 ->
  Folds Double Sum computed leader s -> Folds Double Sum computed rival most ->
  sum true rival <= sum true leader -> fl (most - weight_sum_error K) <= s.
Proof.
  intros * Hnear ? ? HK Hs Hmost ?. apply rnd_below; [now apply folds_holds in Hs |].
  apply (weight_sum_near true _ _ K), Rabs_le_inv in Hs, Hmost; try easy.
  destruct (rnd_between Double (K * (K + 32))); [nra |].
  unfold weight_sum_error. constants. nra.
Qed.
